package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

const nobody = 65534

// mapOwner makes the files of the source's owner appear as user's.
func mapOwner(detached *os.File, b spec.Bind, user specs.User) error {
	uids, gids := ownerMaps(b, user)
	userns, err := mount.GetUsernsFD(uids, gids)
	if err == nil {
		defer func() { _ = userns.Close() }()
		err = setAttr(detached, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(userns.Fd())})
	}
	// Unmapped, a read-only bind still shows what anyone may read.
	if err == nil || !b.Writable {
		return nil
	}
	return fmt.Errorf("its filesystem cannot be idmapped (%w); run as its owner instead, with --user %d:%d or runAsUser",
		err, b.Source.UID, b.Source.GID)
}

// ownerMaps returns ID maps in the form ON-DISK:AS-SEEN:COUNT. gVisor creates
// each file as root and then hands it over, so root must be mapped too. It
// maps to nobody: not even a broken gVisor can make a file of the host's root.
func ownerMaps(b spec.Bind, user specs.User) (uids, gids string) {
	pair := func(onDisk, seen uint32) string {
		standIn := uint32(nobody)
		if onDisk == nobody {
			standIn--
		}
		return fmt.Sprintf("%d:%d:1,%d:0:1", onDisk, seen, standIn)
	}
	uids, gids = pair(b.Source.UID, user.UID), pair(b.Source.GID, user.GID)
	switch {
	case b.Source.UID == 0: // kubelet's read-only files, whose group may be an fsGroup
		gids = "0:0:4294967295"
	case b.Source.GID == 0: // new files go to nobody's group, not to root's
		gids = fmt.Sprintf("0:0:1,%d:%d:1", nobody, user.GID)
	}
	return uids, gids
}

// chown gives user the folder and, for a tree, all that root owns in it.
func chown(dir *os.File, user specs.User, tree bool) error {
	uid, gid := int(user.UID), int(user.GID)
	if tree {
		// Confined, since another sandbox may be swapping links in this volume.
		root, err := os.OpenRoot(procPath(dir))
		if err != nil {
			return err
		}
		defer func() { _ = root.Close() }()
		err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = root.Lstat(path)
			}
			if err == nil && path != "." && info.Sys().(*syscall.Stat_t).Uid == 0 {
				err = root.Lchown(path, uid, gid)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// Last, so that a walk cut short is done again next time.
	return unix.Fchownat(int(dir.Fd()), "", uid, gid, unix.AT_EMPTY_PATH)
}

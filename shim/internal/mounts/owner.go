package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/spec"
)

const nobody = 65534

// mapOwner makes the files of the source's owner appear as user's.
func mapOwner(detached *os.File, b spec.Bind, user specs.User) error {
	uids, gids := ownerMaps(b, user)
	namespace, err := mount.GetUsernsFD(uids, gids)
	if err == nil {
		defer func() { _ = namespace.Close() }()
		err = setAttr(detached, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace.Fd())})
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
	switch {
	case b.Source.UID == 0: // kubelet's read-only files, whose group may be an fsGroup
		gids = "0:0:4294967295"
	case b.Source.GID == 0: // new files go to nobody's group, not to root's
		gids = withOtherGroups(map[uint32]uint32{0: 0, nobody: user.GID})
	default:
		gids = withOtherGroups(map[uint32]uint32{b.Source.GID: user.GID, standInFor(b.Source.GID): 0})
	}
	return fmt.Sprintf("%d:%d:1,%d:0:1", b.Source.UID, user.UID, standInFor(b.Source.UID)), gids
}

func standInFor(owner uint32) uint32 {
	if owner == nobody {
		return nobody - 1
	}
	return nobody
}

// withOtherGroups completes a map, since no file of an unmapped group can be
// changed. Each other group keeps its number, or gets one that has become free.
func withOtherGroups(seenAs map[uint32]uint32) string {
	onDisk, seen := slices.Sorted(maps.Keys(seenAs)), slices.Sorted(maps.Values(seenAs))
	free := slices.DeleteFunc(slices.Clone(onDisk), func(id uint32) bool { return slices.Contains(seen, id) })
	for _, id := range seen {
		if !slices.Contains(onDisk, id) {
			seenAs[id], free = free[0], free[1:]
		}
	}
	var spans []string
	next, end := uint32(0), uint32(math.MaxUint32)
	if userns.Inside() {
		_, end = userns.MappedIDs()
	}
	keepUpTo := func(id uint32) {
		if id = min(id, end); next < id {
			spans = append(spans, fmt.Sprintf("%d:%[1]d:%d", next, id-next))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(seenAs)) {
		keepUpTo(id)
		spans, next = append(spans, fmt.Sprintf("%d:%d:1", id, seenAs[id])), id+1
	}
	keepUpTo(end)
	return strings.Join(spans, ",")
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

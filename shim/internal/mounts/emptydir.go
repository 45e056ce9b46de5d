package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// BoundEmptyDir mounts a sized tmpfs over a pod's emptyDir, or shrinks the one
// that is there. It is the one mount that the shim leaves for kubelet: the
// files must outlive a restarted sandbox.
func BoundEmptyDir(e spec.EmptyDir) error {
	dir, err := open(e.Dir)
	if err == nil {
		defer func() { _ = dir.Close() }()
		if e.Dir.InMemory {
			err = shrinkTmpfs(dir, e.Size)
		} else {
			err = mountTmpfs(dir, e)
		}
	}
	if err != nil {
		return fmt.Errorf("bound the emptyDir %q: %w", e.Dir.Path, err)
	}
	return nil
}

// PinEmptyDirs takes hold of a pod's volumes as BoundEmptyDir has left them.
// Only kubelet can write to the folders above them.
func PinEmptyDirs(checked []spec.Bind) (*Set, error) {
	binds := slices.Clone(checked)
	for i, b := range binds {
		var stat unix.Stat_t
		if err := unix.Lstat(b.Source.Path, &stat); err != nil {
			return nil, fmt.Errorf("find the emptyDir %q: %w", b.Source.Path, err)
		}
		binds[i].Source.Device, binds[i].Source.Inode = stat.Dev, stat.Ino
	}
	return Pin(&spec.Result{Spec: &specs.Spec{Process: &specs.Process{}}, Binds: binds}, "", nil)
}

func mountTmpfs(dir *os.File, e spec.EmptyDir) error {
	mode := uint32(e.Dir.Mode.Perm())
	if e.Dir.Mode&fs.ModeSetgid != 0 { // the pod has an fsGroup
		mode |= unix.S_ISGID
	}
	options := fmt.Sprintf("%s,mode=%o,uid=%d,gid=%d", tmpfsBounds(e.Size), mode, e.Dir.UID, e.Dir.GID)
	return unix.Mount("tmpfs", procPath(dir), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options)
}

func shrinkTmpfs(dir *os.File, size int64) error {
	var stat unix.Statfs_t
	// Huge pages have a limit of their own, which kubelet sets.
	if err := unix.Fstatfs(int(dir.Fd()), &stat); err != nil || stat.Type != unix.TMPFS_MAGIC {
		return err
	}
	if stat.Blocks > 0 {
		size = min(size, int64(stat.Blocks)*stat.Bsize)
	}
	return unix.Mount("", procPath(dir), "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV, tmpfsBounds(size))
}

// tmpfsBounds limits the number of files too: empty ones take kernel memory
// that the size does not count.
func tmpfsBounds(size int64) string {
	return fmt.Sprintf("size=%d,nr_inodes=%d", size, inodesFor(size))
}

func inodesFor(size int64) int64 { return size/4096 + 64 }

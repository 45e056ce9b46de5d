package binds

import (
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// BoundEmptyDir mounts a sized tmpfs over a pod's emptyDir. It is the one mount
// that the shim leaves for kubelet: the files must outlive a restarted sandbox.
func BoundEmptyDir(e spec.EmptyDir) error {
	dir, err := open(e.Dir)
	if err != nil {
		return fmt.Errorf("bound the emptyDir %q: %w", e.Dir.Path, err)
	}
	defer dir.Close()
	mode := uint32(e.Dir.Mode.Perm())
	if e.Dir.Mode&fs.ModeSetgid != 0 { // the pod has an fsGroup
		mode |= unix.S_ISGID
	}
	// Empty files take kernel memory that the size does not count.
	options := fmt.Sprintf("size=%d,nr_inodes=%d,mode=%o,uid=%d,gid=%d", e.Size, e.Size/4096+64, mode, e.Dir.UID, e.Dir.GID)
	if err := unix.Mount("tmpfs", procPath(dir), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("bound the emptyDir %q: %w", e.Dir.Path, err)
	}
	return nil
}

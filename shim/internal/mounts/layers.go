package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/containerd/containerd/v2/core/mount"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/spec"
)

// layers builds a container's writable folders. All that is written to them
// lands in one bounded filesystem, the store, which nothing else can reach.
type layers struct {
	spec.Layers
	bundle string
	image  []mount.Mount
	// disk is the root of the store, if that is on disk.
	disk *os.File
	kept kept
}

// The store's place in the bundle, and the place in it of the image's overlay.
func (l *layers) store() string  { return filepath.Join(l.bundle, spec.WorkDir, "store") }
func (l *layers) merged() string { return filepath.Join(l.store(), "merged") }
func (l *layers) rootfs() string { return filepath.Join(l.bundle, "rootfs") }

// attach must run in a mount namespace of its own.
func (l *layers) attach() error {
	if len(l.Folders) == 0 {
		return nil
	}
	if err := l.mountStore(); err != nil {
		return err
	}
	var fromImage []string
	for _, folder := range l.Folders {
		if !folder.Fresh {
			fromImage = append(fromImage, folder.Path)
		}
	}
	if len(fromImage) > 0 {
		if err := l.mountImage(fromImage); err != nil {
			return fault.Failf(`set layers = "none" under [scratch] in the profile, or ask for a read-only root`,
				"cannot make %s writable: %w", strings.Join(fromImage, ", "), err)
		}
	}
	for i, folder := range l.Folders {
		source := filepath.Join(filepath.Base(l.merged()), folder.Path)
		if folder.Fresh {
			source = "fresh-" + strconv.Itoa(i)
			if err := cmp.Or(os.Mkdir(filepath.Join(l.store(), source), 0o700), l.kept.fill(FreshUpper(folder.Path), filepath.Join(l.store(), source))); err != nil {
				return err
			}
		}
		if err := l.expose(source, folder); err != nil {
			return fmt.Errorf("make %s writable: %w", folder.Path, err)
		}
	}
	return l.boundInodes()
}

func (l *layers) mountStore() (err error) {
	if err := os.Mkdir(l.store(), 0o700); err != nil {
		return err
	}
	if l.OnDisk {
		if err = mountDisk(filepath.Join(l.bundle, spec.DiskDir), l.store(), l.Size); err == nil {
			l.disk, err = os.Open(l.store())
		}
		return err
	}
	options := fmt.Sprintf("size=%d,nr_inodes=%d,mode=700", l.Size, maxStraysInMemory+inodesFor(l.Size))
	return os.NewSyscallError("mount a tmpfs", unix.Mount("tmpfs", l.store(), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options))
}

// boundInodes leaves the sandbox its whole share, whatever the preparation took.
func (l *layers) boundInodes() error {
	var stat unix.Statfs_t
	if err := unix.Statfs(l.store(), &stat); err != nil || l.OnDisk {
		return err
	}
	options := fmt.Sprintf("nr_inodes=%d", int64(stat.Files-stat.Ffree-l.kept.filled)+inodesFor(l.Size))
	return os.NewSyscallError("bound the inodes", unix.Mount("", l.store(), "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV, options))
}

// expose gives a folder of the store to the user, and binds it at its target.
func (l *layers) expose(source string, folder spec.Layer) error {
	dir, err := openBeneath(l.store(), source)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if err := cmp.Or(dir.Chown(int(l.UID), int(l.GID)), unix.Fchmod(int(dir.Fd()), folder.Mode)); err != nil {
		return err
	}
	for _, inner := range folder.Dirs {
		if err := l.makeDirs(dir, strings.Split(inner, "/")); err != nil {
			return fmt.Errorf("make %s: %w", inner, err)
		}
	}
	if err := os.MkdirAll(folder.Target, 0o700); err != nil {
		return err
	}
	return unix.Mount(procPath(dir), folder.Target, "", unix.MS_BIND, "")
}

func (l *layers) makeDirs(parent *os.File, names []string) error {
	if len(names) == 0 {
		return nil
	}
	made := unix.Mkdirat(int(parent.Fd()), names[0], 0o755)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	dir, err := openDir(int(parent.Fd()), names[0])
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if made == nil {
		err = cmp.Or(dir.Chown(int(l.UID), int(l.GID)), dir.Chmod(0o755))
	}
	return cmp.Or(err, l.makeDirs(dir, names[1:]))
}

// openBeneath follows no link below root. The rules have resolved the path, but
// in another mount of the image.
func openBeneath(root, path string) (*os.File, error) {
	dir, err := openDir(unix.AT_FDCWD, root)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := dir
		dir, err = openDir(int(parent.Fd()), name)
		_ = parent.Close()
	}
	return dir, err
}

// openDir follows no link in the path's last name.
func openDir(parent int, name string) (*os.File, error) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

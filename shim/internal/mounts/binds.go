package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/spec"
)

// pin is a mount that is attached nowhere yet.
type pin struct {
	mount  *os.File
	target string
}

// pinBinds opens every source before it changes the owner of any: one volume
// may be mounted twice.
func (s *Set) pinBinds(binds []spec.Bind, user specs.User) (err error) {
	sources := make([]*os.File, len(binds))
	for i, b := range binds {
		if b.Stack != nil {
			continue
		}
		if sources[i], err = open(b.Source); err != nil {
			return fmt.Errorf("mount %q: %w", b.Source.Path, err)
		}
		defer func() { _ = sources[i].Close() }()
	}
	for i, b := range binds {
		if err := s.add(b, sources[i], user); err != nil {
			return fmt.Errorf("mount %q: %w", b.Source.Path, err)
		}
	}
	return nil
}

func (s *Set) add(b spec.Bind, source *os.File, user specs.User) (err error) {
	if err := os.MkdirAll(filepath.Dir(b.Target), 0o700); err != nil {
		return err
	}
	if b.Source.Mode.IsDir() {
		err = os.Mkdir(b.Target, 0o700)
	} else {
		err = os.WriteFile(b.Target, nil, 0o600)
	}
	if err != nil {
		return err
	}
	if b.Stack != nil {
		s.stacks = append(s.stacks, b)
		return nil
	}
	if b.ReviewStore != "" {
		return s.addReviewed(b, source, user)
	}
	switch b.Access {
	case spec.Capped:
		return s.addCapped(source, b)
	case spec.ChownTree, spec.ChownTop:
		if err := chown(source, user, b.Access == spec.ChownTree); err != nil {
			return err
		}
	}
	mount, err := clone(int(source.Fd()), "", b.Writable)
	if err != nil {
		return err
	}
	s.pins = append(s.pins, pin{mount, b.Target})
	if b.Access == spec.MapOwner {
		return mapOwner(mount, b, user)
	}
	return nil
}

// open fails if the path no longer leads, without links, to the checked file.
func open(checked spec.HostFile) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, checked.Path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, fmt.Errorf("open it without following links: %w", err)
	}
	f := os.NewFile(uintptr(fd), checked.Path)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Dev != checked.Device || stat.Ino != checked.Inode || stat.Uid != checked.UID {
		_ = f.Close()
		return nil, errors.New("it was replaced after it was checked")
	}
	return f, nil
}

// clone makes a detached copy of the mounts at name under dir.
func clone(dir int, name string, writable bool) (*os.File, error) {
	fd, err := unix.OpenTree(dir, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return nil, fmt.Errorf("open_tree: %w", err)
	}
	mount := os.NewFile(uintptr(fd), "mount")
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	if !writable {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := setAttr(mount, &attr); err != nil {
		_ = mount.Close()
		return nil, fmt.Errorf("mount_setattr, which needs Linux 5.12: %w", err)
	}
	return mount, nil
}

func setAttr(mount *os.File, attr *unix.MountAttr) error {
	return unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attr)
}

// procPath names an open file for calls that take only paths.
func procPath(f *os.File) string { return hostpath.OfDescriptor(f.Fd()) }

func (p pin) attach() error {
	return unix.MoveMount(int(p.mount.Fd()), "", unix.AT_FDCWD, p.target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// Package mounts hands runsc the very files that the rules checked. Each source
// is pinned by descriptor, and appears under the bundle only in a mount
// namespace made for one runsc call. containerd removes a bundle recursively,
// so a bind that a crash left in its namespace would cost the user their files.
package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/spec"
)

// Set is the pinned binds of one container.
type Set struct {
	pins   []pin
	capped []*cappedFile
}

// pin is a mount that is attached nowhere yet.
type pin struct {
	mount  *os.File
	target string
}

// Pin takes hold of each source, and makes it usable by user.
func Pin(binds []spec.Bind, user specs.User) (*Set, error) {
	s := &Set{}
	for _, b := range binds {
		if err := s.add(b, user); err != nil {
			s.Close()
			return nil, fmt.Errorf("mount %q: %w", b.Source.Path, err)
		}
	}
	return s, nil
}

func (s *Set) add(b spec.Bind, user specs.User) error {
	source, err := open(b.Source)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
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

// While calls do where each bind stands at its target. Only programs that do
// starts on its own goroutine see them. It can be called once.
func (s *Set) While(do func() error) error {
	defer s.unpin()
	if len(s.pins)+len(s.capped) == 0 {
		return do()
	}
	result := make(chan error, 1)
	go func() {
		// Never unlocked: the thread ends with the goroutine, and the namespace with it.
		runtime.LockOSThread()
		if err := s.attach(); err != nil {
			result <- fmt.Errorf("attach the mounts: %w", err)
			return
		}
		result <- do()
	}()
	return <-result
}

func (s *Set) attach() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return err
	}
	for _, p := range s.pins {
		if err := p.attach(); err != nil {
			return err
		}
	}
	for _, c := range s.capped {
		if err := c.attach(); err != nil {
			return err
		}
	}
	return nil
}

func (p pin) attach() error {
	return unix.MoveMount(int(p.mount.Fd()), "", unix.AT_FDCWD, p.target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func (s *Set) unpin() {
	for _, p := range s.pins {
		_ = p.mount.Close()
	}
}

// Close lets go of everything.
func (s *Set) Close() {
	s.unpin()
	for _, c := range s.capped {
		c.close()
	}
}

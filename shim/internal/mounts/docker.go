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
	"sync"

	"github.com/containerd/containerd/v2/core/mount"
	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// dockerView shows a sandbox's layers to docker cp, which never asks the shim:
// it looks in Docker's own mount of the root, and in the volumes' folders.
// So these alone are mounted outside a private namespace. Docker detaches the
// root with all that is on it, and the shim's record names the volumes.
type dockerView struct {
	*spec.Docker
	user specs.User
	// root has nothing mounted in it.
	root *os.File
	// upper holds what the container has changed in it.
	upper string

	mu      sync.Mutex // guards the rest, once the sandbox runs
	folders []*sharedFolder
	// named are the volumes that Docker itself shows to docker cp.
	named []*os.File
}

// sharedFolder is one layer. Its descriptors outlive the namespace in which it was made.
type sharedFolder struct {
	spec.Layer
	// view is what the sandbox sees. written has what differs from its start.
	view, written *os.File
	// volume is Docker's folder, where there is one.
	volume *os.File
	// shown is the mount for Docker.
	shown *os.File
}

func (s *Set) pinDocker(docker *spec.Docker, user specs.User) error {
	if docker == nil {
		return nil
	}
	checked, err := open(docker.Root)
	if err != nil {
		return fmt.Errorf("open Docker's root: %w", err)
	}
	defer func() { _ = checked.Close() }()
	d := &dockerView{Docker: docker, user: user}
	s.docker = d
	if d.root, err = cloneTop(checked, 0); err != nil {
		return err
	}
	// Writable, since runsc makes mount points in it before it seals it.
	root, err := cloneTop(checked, 0)
	if err != nil {
		return err
	}
	s.pins = append(s.pins, pin{root, s.layers.rootfs()})
	for _, volume := range docker.Volumes {
		dir, err := open(volume)
		if err != nil {
			return err
		}
		d.named = append(d.named, dir)
	}
	found, err := mountinfo.GetMounts(mountinfo.SingleEntryFilter(docker.Root.Path))
	if err != nil || len(found) == 0 || found[0].FSType != "overlay" {
		return errors.Join(errors.New("the root that Docker names is no overlay"), err)
	}
	options := strings.Split(found[0].VFSOptions, ",")
	s.layers.image = []mount.Mount{{Type: "overlay", Options: options}}
	// overlay2 gives relative names for an image of many layers.
	image, _ := stackOf(options)
	if d.upper = image.upper; !filepath.IsAbs(d.upper) {
		d.upper = filepath.Join(docker.Root.Path, "../diff")
	}
	return nil
}

// cloneTop makes a detached copy of one mount, without those on it.
func cloneTop(dir *os.File, flags uint64) (*os.File, error) {
	fd, err := unix.OpenTree(int(dir.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return nil, os.NewSyscallError("open_tree", err)
	}
	copied := os.NewFile(uintptr(fd), "mount")
	if err := setAttr(copied, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | flags, Propagation: unix.MS_PRIVATE}); err != nil {
		return nil, errors.Join(os.NewSyscallError("mount_setattr", err), copied.Close())
	}
	return copied, nil
}

// capture follows the layers' attach, in their namespace.
func (d *dockerView) capture(l *layers) error {
	if d == nil {
		return nil
	}
	for i, layer := range l.Folders {
		if layer.Volume == nil && !d.SharesRoot {
			continue
		}
		f := &sharedFolder{Layer: layer}
		d.folders = append(d.folders, f)
		if err := f.capture(l, "volume-"+strconv.Itoa(i)); err != nil {
			return fmt.Errorf("share %s with Docker: %w", f.Path, err)
		}
	}
	return nil
}

func (f *sharedFolder) capture(l *layers, name string) (err error) {
	switch {
	case f.Volume != nil:
		err = f.overlayVolume(l, name)
	case f.Fresh:
		f.written, err = openDir(unix.AT_FDCWD, f.Target)
	default:
		f.written, err = openBeneath(l.written()+"/.", f.Path)
	}
	if err == nil {
		f.view, err = openDir(unix.AT_FDCWD, f.Target)
	}
	if err == nil {
		f.shown, err = cloneTop(f.view, unix.MOUNT_ATTR_NOEXEC)
	}
	return err
}

// overlayVolume starts the layer with the volume's files.
func (f *sharedFolder) overlayVolume(l *layers, name string) error {
	checked, err := open(f.Volume.Source)
	if err != nil {
		return err
	}
	defer func() { _ = checked.Close() }()
	if f.volume, err = cloneTop(checked, 0); err != nil {
		return err
	}
	lowers, err := stack{dirs: []string{procPath(checked)}}.stage(l.store(), nil)
	if err != nil {
		return err
	}
	merged := filepath.Join(l.store(), name)
	if err := mountOverlay(merged, lowers, "."); err != nil {
		return err
	}
	if f.written, err = openDir(unix.AT_FDCWD, "fs"); err != nil {
		return err
	}
	return cmp.Or(l.chownStrays(merged, []string{"/"}), unix.Unmount(f.Target, 0), l.expose(name, f.Layer))
}

// ShowToDocker follows While, and must come before the workload starts: no link
// is followed, and nothing can yet swap a folder on the way.
func (s *Set) ShowToDocker() error {
	for _, f := range s.docker.folders {
		top, path := s.docker.Root, f.Path
		if f.Volume != nil {
			top, path = f.Volume.Source, ""
		}
		place, err := makeBeneath(top, path)
		if err == nil {
			err = unix.MoveMount(int(f.shown.Fd()), "", int(place.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
			_ = place.Close()
		}
		if err != nil {
			return fmt.Errorf("share %s with Docker: %w", f.Path, err)
		}
	}
	return nil
}

func makeBeneath(top spec.HostFile, path string) (*os.File, error) {
	dir, err := open(top)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := dir
		if err = unix.Mkdirat(int(parent.Fd()), name, 0o755); err == nil || errors.Is(err, fs.ErrExist) {
			dir, err = openDir(int(parent.Fd()), name)
		}
		_ = parent.Close()
	}
	return dir, err
}

// close unmounts by descriptor, so it makes no difference what was renamed meanwhile.
func (d *dockerView) close() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	files := append([]*os.File{d.root}, d.named...)
	for _, f := range d.folders {
		if f.shown != nil {
			_ = unix.Unmount(procPath(f.shown), unix.MNT_DETACH) // it may have gone with another, or never been attached
		}
		files = append(files, f.shown, f.view, f.written, f.volume)
	}
	for _, file := range files {
		_ = file.Close()
	}
	d.folders, d.named = nil, nil
}

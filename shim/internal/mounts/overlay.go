package mounts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/spec"
)

// stack is the layers of an overlay, the top one first.
type stack struct {
	dirs []string
	// upper is that of the overlay from which the stack was read.
	upper string
}

// stackOf reads an overlay's layers from its options, unless these hold more
// than another mount of the same layers would repeat.
func stackOf(options []string) (s stack, ok bool) {
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); {
		case name == "lowerdir":
			s.dirs = strings.Split(value, ":")
		case name == "upperdir":
			s.upper = value
		case name == "uidmap" || name == "gidmap" || strings.Contains(value, "{{"): // the last is for containerd's mount manager
			return s, false
		}
	}
	return s, len(s.dirs) > 0 && !slices.ContainsFunc(s.dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// stage puts a read-only copy of each layer's mount in a new folder under dir,
// and goes there. The names are short, since an overlay's options must fit in
// a page. idmap, unless nil, is the user namespace through which owners appear.
func (s stack) stage(dir string, idmap *os.File) (names []string, err error) {
	if dir, err = os.MkdirTemp(dir, ""); err != nil {
		return nil, err
	}
	// This thread has a working folder of its own, as it has a mount namespace.
	if err := unix.Chdir(dir); err != nil {
		return nil, err
	}
	for i, source := range s.dirs {
		names = append(names, strconv.Itoa(i))
		layer, err := clone(unix.AT_FDCWD, source, false)
		if err != nil {
			return nil, err
		}
		if idmap != nil {
			err = setAttr(layer, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(idmap.Fd())})
		}
		if err == nil {
			err = cmp.Or(os.Mkdir(names[i], 0o700), pin{layer, names[i]}.attach())
		}
		if _ = layer.Close(); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// mountOverlay mounts lowers at target. Unless store is empty, what is written
// goes to store/fs.
func mountOverlay(target string, lowers []string, store string) error {
	options := "index=off,lowerdir=" + strings.Join(lowers, ":")
	if userns.Inside() {
		options += ",userxattr"
	} else {
		// A folder can be renamed, and a file change its owner, without a copy.
		options += ",redirect_dir=on,metacopy=on"
	}
	if store != "" {
		if err := cmp.Or(os.MkdirAll(store+"/fs", 0o755), os.Mkdir(store+"/work", 0o700)); err != nil {
			return err
		}
		options += fmt.Sprintf(",volatile,upperdir=%s/fs,workdir=%[1]s/work", store)
	}
	if err := os.MkdirAll(target, 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("mount an overlay", unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options))
}

// attachStack mounts another image, read-only.
func attachStack(b spec.Bind) error {
	layers, ok := stackOf(b.Stack.Options)
	if !ok {
		return fault.Refusef("mount a part of it, with image-subpath", "the snapshotter's mount of the image at %s is no plain overlay", b.Stack.Destination)
	}
	lowers, err := layers.stage(filepath.Dir(b.Target), nil)
	if err != nil {
		return err
	}
	return mountOverlay(b.Target, lowers, "")
}

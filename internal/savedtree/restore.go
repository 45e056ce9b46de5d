package savedtree

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrReadOnly is matched by the error for saved files whose place is no longer scratch.
var ErrReadOnly = errors.New("it holds saved files, and is not writable here")

type restorer struct {
	*decoder
	view View
	// compared takes what a file holds already.
	compared []byte
	// linked holds the path of each file of this top folder that has more names.
	// It is empty for one that a mount hides.
	linked []string
	// closed are the folders whose mode must wait, since it would bar the way to such files.
	closed []entry
}

// Restore makes the view's scratch what a stream from Save says. What another
// mount hides is passed over. It may leave a part done, and expects a umask of 0.
func Restore(stream io.Reader, view View) error {
	r := &restorer{decoder: newDecoder(stream), view: view, compared: make([]byte, maxRun)}
	for top := range r.entries(0) {
		if err := r.restoreTop(top); err != nil {
			return cmp.Or(r.err, at(top.name, err))
		}
	}
	for _, dir := range r.closed {
		parent, err := view.parentOf(dir.name, nil)
		if err == nil {
			err = unix.Fchmodat(parent.fd, lastName(dir.name), dir.mode, 0)
			parent.close()
		}
		if err != nil {
			return at(dir.name, err)
		}
	}
	return r.finish()
}

func (r *restorer) restoreTop(top entry) error {
	r.linked = nil
	if mount := r.view.mountOver(top.name); !r.view.Mounts[mount] {
		lost := false
		r.skip(top, 0, func(it entry) { lost = lost || it.name != top.name && it.kind != kindMount })
		// No caller has mounted these two, and so asked to hide anything.
		if lost && (mount == "/" || mount == "/dev") {
			return ErrReadOnly
		}
		return nil
	}
	parent, err := r.view.parentOf(top.name, func(dir folder, name string) error { return unix.Mkdirat(dir.fd, name, 0o755) })
	if err != nil {
		return err
	}
	defer parent.close()
	top.name = lastName(top.name)
	return r.restoreFolder(parent, top, 0)
}

func (r *restorer) restore(dir folder, it entry, depth int) error {
	place := dir.join(it.name)
	switch isScratch, isMount := r.view.Mounts[place]; {
	case it.kind == kindMount || isMount && (!isScratch || !it.kind.isFolder()):
		r.skip(it, depth, func(hidden entry) {
			if hidden.kind == kindLinkedFile {
				r.linked = append(r.linked, "")
			}
		})
		return nil
	case it.kind.isFolder():
		return r.restoreFolder(dir, it, depth)
	case it.kind == kindGone:
		return r.remove(dir, it.name)
	case it.kind == kindAlias:
		return r.restoreAlias(dir, it)
	case it.kind == kindLink:
		return cmp.Or(r.replace(dir, it.name, func() error { return unix.Symlinkat(it.target, dir.fd, it.name) }), setTime(dir, it))
	case it.kind == kindPipe:
		return cmp.Or(r.replace(dir, it.name, func() error { return unix.Mknodat(dir.fd, it.name, unix.S_IFIFO|it.mode, 0) }), setTime(dir, it))
	case it.kind == kindLinkedFile:
		r.linked = append(r.linked, place)
	}
	return r.restoreFile(dir, it)
}

// replace calls create, and again once whatever had the name is gone.
func (r *restorer) replace(dir folder, name string, create func() error) error {
	if err := create(); !errors.Is(err, unix.EEXIST) {
		return err
	}
	if err := r.remove(dir, name); err != nil {
		return err
	}
	return create()
}

// enter opens a folder, which its owner can then write.
func enter(parent folder, name string, stat unix.Stat_t) (folder, error) {
	if stat.Mode&0o700 != 0o700 {
		_ = unix.Fchmodat(parent.fd, name, stat.Mode&0o7777|0o700, 0) // what follows tells if it was needed
	}
	fd, err := unix.Openat(parent.fd, name, readFlags|unix.O_DIRECTORY, 0)
	return folder{fd, parent.join(name)}, err
}

func (r *restorer) restoreFolder(parent folder, it entry, depth int) error {
	stat, err := parent.stat(it.name)
	isNew := err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR
	if isNew {
		stat = unix.Stat_t{Mode: it.mode&0o777 | 0o700}
		if err := r.replace(parent, it.name, func() error { return unix.Mkdirat(parent.fd, it.name, stat.Mode) }); err != nil {
			return err
		}
	}
	dir, err := enter(parent, it.name, stat)
	if err != nil {
		return err
	}
	defer dir.close()
	var unwanted map[string]bool
	if !isNew && it.kind == kindFolder {
		if unwanted, err = namesIn(dir); err != nil {
			return err
		}
	}
	for child := range r.entries(depth + 1) {
		delete(unwanted, child.name)
		if err := r.restore(dir, child, depth+1); err != nil {
			return at(dir.join(child.name), err)
		}
	}
	for name := range unwanted {
		if err := cmp.Or(r.err, r.remove(dir, name)); err != nil {
			return at(dir.join(name), err)
		}
	}
	if it.mode&0o100 == 0 {
		r.closed, it.mode = append(r.closed, entry{name: dir.path, mode: it.mode}), it.mode|0o700
	}
	// /tmp, and the way to a mount, are root's.
	if err := describe(parent, dir.fd, it); isNew || !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES) {
		return err
	}
	return nil
}

func namesIn(dir folder) (map[string]bool, error) {
	names := map[string]bool{}
	return names, dir.each(func(child fs.DirEntry) error {
		names[child.Name()] = true
		return nil
	})
}

// describe gives an open file or folder its attributes, mode and time. It sets
// only what differs, since each change costs a file of the image a copy.
func describe(parent folder, fd int, it entry) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if len(it.attributes) > 0 && stat.Mode&0o200 == 0 {
		stat.Mode |= 0o200
		_ = unix.Fchmod(fd, stat.Mode&0o7777) // what follows tells if it was needed
	}
	for _, a := range it.attributes {
		if err := unix.Fsetxattr(fd, a.name, []byte(a.value), 0); err != nil && !errors.Is(err, unix.EOPNOTSUPP) {
			return err
		}
	}
	if stat.Mtim != it.modified {
		if err := setTime(parent, it); err != nil {
			return err
		}
	}
	if stat.Mode&0o7777 != it.mode {
		return unix.Fchmod(fd, it.mode)
	}
	return nil
}

func setTime(dir folder, it entry) error {
	return unix.UtimesNanoAt(dir.fd, it.name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, it.modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (r *restorer) restoreAlias(dir folder, it entry) error {
	if it.size >= int64(len(r.linked)) {
		return ErrMalformed
	}
	first := r.linked[it.size]
	if first == "" {
		return errors.New("it is a hard link to a file that a mount hides")
	}
	from, err := r.view.parentOf(first, nil)
	if err != nil {
		return err
	}
	defer from.close()
	wanted, err := from.stat(lastName(first))
	if have, absent := dir.stat(it.name); err != nil || absent == nil && have.Dev == wanted.Dev && have.Ino == wanted.Ino {
		return err
	}
	if err := r.replace(dir, it.name, func() error { return unix.Linkat(from.fd, lastName(first), dir.fd, it.name, 0) }); err != nil {
		return fmt.Errorf("link it to %s: %w", first, err)
	}
	return nil
}

// remove deletes a name and all below it, but for mounts and the way to them.
func (r *restorer) remove(parent folder, name string) error {
	stat, err := parent.stat(name)
	switch {
	case errors.Is(err, unix.ENOENT) || r.view.isMount(parent.join(name)):
		return nil
	case err != nil:
		return err
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return unix.Unlinkat(parent.fd, name, 0)
	}
	dir, err := enter(parent, name, stat)
	if err != nil {
		return err
	}
	defer dir.close()
	names, err := namesIn(dir)
	for child := range names {
		err = cmp.Or(err, r.remove(dir, child))
	}
	for mount := range r.view.Mounts {
		if strings.HasPrefix(mount, dir.path+"/") {
			return err
		}
	}
	return cmp.Or(err, unix.Unlinkat(parent.fd, name, unix.AT_REMOVEDIR))
}

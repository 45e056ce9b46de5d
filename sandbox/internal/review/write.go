package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// draftsPrefix and a journal's token name a folder at the top of the reviewed one,
// in which new entries are made whole before they are moved to their places.
const draftsPrefix = ".bellglass-"

// afterWrite is called after each write to the folder, so that a test can stop there.
var afterWrite = func() {}

// write runs as the folder's owner. A full disk shows in the drafts, before anything of the user's is touched.
func (m *mover) write() error {
	host, name := m.part.host, draftsPrefix+m.part.Last.Token
	place := hostpath.OfDescriptor(host.root.Fd()) + "/" + name
	if err := cmp.Or(os.RemoveAll(place), unix.Mkdirat(int(host.root.Fd()), name, 0o700)); err != nil {
		return fmt.Errorf("cannot write in %s: %w", m.part.Path, err)
	}
	afterWrite()
	dir, err := aside.Open(host.root, name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	drafts := tree{root: dir}
	defer drafts.close()
	if err = m.draft(drafts); err == nil {
		m.hasWritten = true
		err = m.takeSteps(drafts)
	}
	touched := []string{"."}
	for _, each := range m.moves {
		touched = append(touched, path.Dir(each.name))
	}
	return cmp.Or(err, os.RemoveAll(place), host.flush(sorted(touched)))
}

func (m *mover) draft(drafts tree) (err error) {
	var files []string
	for i, each := range m.moves {
		switch name := strconv.Itoa(i); each.to.Kind {
		case File:
			if m.draftOriginal(drafts, name, each) {
				continue
			}
			files = append(files, name)
			err = copyFile(m.ctx, m.copies, each.to.Sum, each.to, drafts, name, func(file *os.File) error {
				m.giveGroup(each, func(gid int) error { return file.Chown(-1, gid) })
				return cmp.Or(m.giveAttributes(each, hostpath.OfDescriptor(file.Fd())), unix.Fchmod(int(file.Fd()), each.to.Mode|m.setID(each)))
			})
		case Link:
			err = unix.Symlinkat(string(each.to.Target), int(drafts.root.Fd()), name)
		case Dir:
			if each.now.Kind != Dir {
				err = m.draftFolder(drafts, name, each)
			}
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", m.part.shown(each.name), err)
		}
	}
	afterWrite()
	return cmp.Or(drafts.flush(files), m.ctx.Err())
}

func (m *mover) draftFolder(drafts tree, name string, each *move) error {
	if err := unix.Mkdirat(int(drafts.root.Fd()), name, 0o700); err != nil {
		return err
	}
	m.giveGroup(each, func(gid int) error {
		return unix.Fchownat(int(drafts.root.Fd()), name, -1, gid, unix.AT_SYMLINK_NOFOLLOW)
	})
	dir, err := aside.Open(drafts.root, name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	return cmp.Or(m.giveAttributes(each, hostpath.OfDescriptor(dir.Fd())), dir.Close(), drafts.chmod(name, each.to.Mode|0o700|m.setID(each)))
}

// nearestPlace is the folder on the host in which a new entry will lie, or in which its new parents will.
func (m *mover) nearestPlace(name string) string {
	for name = path.Dir(name); name != "." && m.part.host.look(name).Kind != Dir; {
		name = path.Dir(name)
	}
	return name
}

func (m *mover) nearestFolder(name string) entry { return m.part.host.look(m.nearestPlace(name)) }

// giveGroup does as the kernel would have in the entry's own place, and keeps the group of one that is replaced.
func (m *mover) giveGroup(each *move, chown func(gid int) error) {
	if each.Before.Kind != Absent {
		_ = chown(int(each.Group)) // an owner who is not in that group cannot
	} else if dir := m.nearestFolder(each.name); dir.setID&unix.S_ISGID != 0 {
		_ = chown(int(dir.gid))
	}
}

// setID is only ever a bit that the user's own entry had, or that a new folder inherits.
func (m *mover) setID(each *move) uint32 {
	switch {
	case m.toward == undoing:
		return each.SetID
	case each.to.Kind == Dir:
		return m.nearestFolder(each.name).setID & unix.S_ISGID
	}
	return 0
}

// takeSteps cannot be cancelled. Each pass has the order that folders need.
func (m *mover) takeSteps(drafts tree) error {
	host := m.part.host
	for _, pass := range []struct {
		order func([]*move) func(func(int, *move) bool)
		take  func(i int, each *move) error
	}{
		{forward, func(_ int, each *move) error {
			if each.now.Kind != Dir || each.now.Mode&0o700 == 0o700 {
				return nil
			}
			return host.chmod(each.name, each.now.Mode|each.now.setID|0o700)
		}},
		{backward, func(_ int, each *move) error { return m.remove(each) }},
		{forward, func(i int, each *move) error { return m.put(drafts, strconv.Itoa(i), each) }},
		{backward, func(_ int, each *move) error {
			now := host.look(each.name)
			if each.to.Kind != Dir {
				return nil
			}
			if m.left[each.name] = now.stamp; now.Mode == each.to.Mode {
				return nil
			}
			return host.chmod(each.name, each.to.Mode|now.setID)
		}},
	} {
		for i, each := range pass.order(m.moves) {
			if err := pass.take(i, each); err != nil {
				return fmt.Errorf("cannot write %s: %w", m.part.shown(each.name), err)
			}
			afterWrite()
		}
	}
	return nil
}

func forward(moves []*move) func(func(int, *move) bool)  { return slices.All(moves) }
func backward(moves []*move) func(func(int, *move) bool) { return slices.Backward(moves) }

// remove clears the way, where a rename cannot.
func (m *mover) remove(each *move) error {
	if each.now.Kind == Absent || each.to.Kind != Absent && (each.now.Kind == Dir) == (each.to.Kind == Dir) {
		return nil
	}
	flags := 0
	if each.now.Kind == Dir {
		flags = unix.AT_REMOVEDIR
	}
	err := m.inParent(each, func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
	if err == nil {
		each.now, m.left[each.name] = entry{}, stamp{}
	}
	return err
}

func (m *mover) put(drafts tree, draft string, each *move) error {
	if each.to.Kind == Absent || each.now.Kind == Dir {
		return nil
	}
	return m.inParent(each, func(dir int, name string) error {
		var flags uint
		if each.now.Kind == Absent {
			flags = unix.RENAME_NOREPLACE
		}
		err := unix.Renameat2(int(drafts.root.Fd()), draft, dir, name, flags)
		if errors.Is(err, unix.EINVAL) { // a filesystem without that flag
			err = unix.Renameat(int(drafts.root.Fd()), draft, dir, name)
		}
		if err == nil {
			m.left[each.name] = m.part.host.look(each.name).stamp
		}
		return err
	})
}

// inParent looks once more, just before it acts, whether the user has come between.
func (m *mover) inParent(each *move, act func(dir int, name string) error) error {
	host := m.part.host
	parent, err := aside.Open(host.root, path.Dir(each.name), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	// The removal of another hard link changes a stamp too.
	if now := host.look(each.name); now.stamp != each.now.stamp && host.sum(context.WithoutCancel(m.ctx), each.name, now).Version != each.now.Version && each.now.Kind != Dir {
		return fmt.Errorf("%w: %s", ErrConflict, youChanged)
	}
	return act(int(parent.Fd()), path.Base(each.name))
}

// chmod changes a folder.
func (t tree) chmod(name string, mode uint32) error {
	dir, err := aside.Open(t.root, name, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if err := unix.Chmod(hostpath.OfDescriptor(dir.Fd()), mode); err != nil {
		return &fs.PathError{Op: "chmod", Path: name, Err: err}
	}
	return nil
}

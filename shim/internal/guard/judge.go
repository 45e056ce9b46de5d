package guard

import (
	"cmp"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// errAnswered is for a call that was carried out, and answered, in the caller's place.
var errAnswered = errors.New("answered")

func (g *Guard) judge(c *call) {
	var err error
	switch c.number {
	case unix.SYS_OPENAT:
		err = g.open(c)
	case unix.SYS_FCHMOD:
		err = g.chmod(c)
	case unix.SYS_UNLINKAT:
		err = g.unlink(c)
	case unix.SYS_MKDIRAT, unix.SYS_MKNODAT:
		err = g.change(c, 0, (*places).mayWrite)
	case unix.SYS_SYMLINKAT:
		err = g.change(c, 1, (*places).maySymlink)
	case unix.SYS_LINKAT:
		err = g.link(c)
	case unix.SYS_RENAMEAT2:
		err = g.rename(c)
	}
	switch {
	case errors.Is(err, errAnswered):
	case err == nil, errors.Is(err, errNotGVisors) && !g.started.Load():
		_ = g.reply(c, proceed) // unless the caller has gone
	default:
		// So a gVisor that names its files otherwise can change none.
		_ = g.reply(c, outcome(err))
	}
}

// each asks every container's places.
func (g *Guard) each(may func(*places) error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.containers {
		if err := may(p); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) check(c *call, f file, may func(*places, string) error) error {
	path, err := c.path(f)
	if err != nil {
		return err
	}
	return g.each(func(p *places) error { return may(p, path) })
}

// checkOpen judges the use of a file. gVisor reads or changes none but through a descriptor that it holds.
func (g *Guard) checkOpen(c *call, f file, changes bool) error {
	return g.check(c, f, func(p *places, path string) error {
		may := p.mayRead
		if changes {
			may = p.mayWrite
		}
		if err := may(path); err != nil || f.name != "" {
			return err
		}
		return p.mayUse(c.descriptor(f.fd), changes)
	})
}

func (g *Guard) change(c *call, argument int, may func(*places, string) error) error {
	f, err := c.entry(argument)
	if err != nil {
		return err
	}
	return g.check(c, f, may)
}

func (g *Guard) unlink(c *call) error {
	f, err := c.entry(0)
	if err != nil {
		return err
	}
	if err = g.check(c, f, (*places).mayWrite); err == unix.EROFS && g.isOptions(c, f) {
		return nil
	}
	return cmp.Or(err, g.refuseHostsLock(c, f))
}

func (g *Guard) open(c *call) error {
	flags, read := c.args[2], c.entry
	if flags&unix.O_NOFOLLOW == 0 {
		read = c.reopened
	}
	f, err := read(0)
	switch {
	case flags&changing == 0 && errors.Is(err, errNotGVisors):
		return nil
	case err != nil:
		return err
	case flags&changing == 0:
		return g.read(c, f)
	}
	if err := cmp.Or(g.checkOpen(c, f, true), g.refuseIndex(c, f)); err == unix.EROFS && g.isOptions(c, f) {
		return g.openEmpty(c, f)
	} else if err != nil {
		return err
	}
	if flags&unix.O_CREAT != 0 && errors.Is(g.check(c, f, (*places).notLock), errLock) {
		return g.createPlain(c, f, true)
	}
	switch err := g.refuseHostsLock(c, f); {
	case err != nil:
		return err
	case flags&unix.O_CREAT != 0 && c.args[3]&setID != 0:
		return g.createPlain(c, f, false)
	case flags&unix.O_RDWR != 0 && f.name == "":
		return g.disarm(c, f)
	}
	return nil
}

// read lets through only the mask of a hidden file, which is a mount of its own.
func (g *Guard) read(c *call, f file) error {
	err := g.checkOpen(c, f, false)
	if !errors.Is(err, errHidden) {
		return err
	}
	path, flags := c.descriptor(f.fd), 0
	if f.name != "" {
		path, flags = path+"/"+f.name, unix.AT_SYMLINK_NOFOLLOW
	}
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, flags, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return nil
	}
	return err
}

func (g *Guard) chmod(c *call) error {
	f := file{fd: strconv.Itoa(int(int32(c.args[0])))}
	if err := cmp.Or(g.checkOpen(c, f, true), g.refuseHostsLock(c, f)); err != nil || c.args[1]&setID == 0 {
		return err
	}
	return g.chmodPlain(c, f)
}

func (g *Guard) link(c *call) error {
	from, err := c.reopened(0)
	if err != nil {
		return err
	}
	to, err := g.move(c, from, false)
	if err != nil {
		return err
	}
	return cmp.Or(g.refuseIndex(c, from, to), g.refuseHostsLock(c, from), refuseSetID(c, from))
}

func (g *Guard) rename(c *call) error {
	from, err := c.entry(0)
	if err != nil {
		return err
	}
	exchanges := c.args[4]&unix.RENAME_EXCHANGE != 0
	to, err := g.move(c, from, exchanges)
	if err == nil {
		err = cmp.Or(g.refuseHostsLock(c, from), g.refuseHostsLock(c, to))
	}
	switch {
	case err != nil:
		return err
	case exchanges:
		return g.refuseIndex(c, from, to)
	}
	if err := g.check(c, to, (*places).notIndex); !errors.Is(err, errIndex) {
		return err
	}
	// The two might be one file, which the copy would then take with it.
	if err := g.refuseIndex(c, from); err != nil {
		return err
	}
	return g.replaceIndex(c, from, to)
}

// move judges a link or a rename, whose third and fourth arguments are the new name.
func (g *Guard) move(c *call, from file, andBack bool) (to file, err error) {
	if to, err = c.entry(2); err != nil {
		return to, err
	}
	target, err := c.path(to)
	if err != nil {
		return to, err
	}
	return to, g.check(c, from, func(p *places, source string) error {
		if err := p.mayMove(source, target); err != nil || !andBack {
			return err
		}
		return p.mayMove(target, source)
	})
}

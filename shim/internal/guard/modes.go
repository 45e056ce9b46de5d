package guard

import (
	"cmp"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
)

// The bits are dropped in silence, as Linux drops them for a user outside the
// file's group, so that tar and cp -a succeed.

const modeBits = 0o7777

func isFolder(stat unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// chmodPlain sets a mode without the bits, but on a folder, where they run nothing.
func (g *Guard) chmodPlain(c *call, f file) error {
	fd, stat, err := g.hold(c, f)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if isFolder(stat) {
		return nil
	}
	_ = g.reply(c, outcome(unix.Chmod(hostpath.OfDescriptor(uintptr(fd)), uint32(c.args[1])&modeBits&^setID))) // or it comes again
	return errAnswered
}

// createPlain makes a file without the bits. gVisor makes each as root before
// it gives it away, and might be killed between.
func (g *Guard) createPlain(c *call, f file, isLock bool) error {
	return g.create(c, f, int(c.args[2])&unix.O_ACCMODE, isLock)
}

func (g *Guard) create(c *call, f file, access int, isLock bool) error {
	dir, _, err := g.hold(c, f)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(dir) }()
	mode := uint32(c.args[3]) & modeBits &^ setID
	fd, err := unix.Openat(dir, f.name, access|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err = unix.Fchmod(fd, mode); err == nil { // whatever our umask is
		if isLock {
			g.markLock(fd, mode)
		}
		err = g.replyWithFile(c, fd)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, f.name, 0) // an interrupted call comes again
	}
	return cmp.Or(err, errAnswered)
}

// disarm takes the bits off a file that could now be mapped for writing. Linux
// drops them at a write, but not at a store through a mapping.
func (g *Guard) disarm(c *call, f file) error {
	fd, stat, err := g.hold(c, f)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if stat.Mode&setID == 0 || isFolder(stat) {
		return nil
	}
	return unix.Chmod(hostpath.OfDescriptor(uintptr(fd)), stat.Mode&modeBits&^setID)
}

// refuseSetID keeps a second name from outliving the owner's removal of such a program.
func refuseSetID(c *call, f file) error {
	var stat unix.Stat_t
	if err := unix.Stat(c.descriptor(f.fd), &stat); err != nil || stat.Mode&setID == 0 {
		return err
	}
	return unix.EPERM
}

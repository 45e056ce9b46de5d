package guard

import (
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/spec"
)

// Git on the host drafts each index in a lock file, and renames that unchecked.
// So a sandbox may change, move or remove only a lock that a sandbox has made.

const (
	// madeInside marks such a lock. The bit does nothing to a file, and outlasts
	// the sandbox, so that the next one can remove what a killed git has left.
	madeInside = unix.S_ISVTX
	// maxUnmarked is more locks than git holds at once.
	maxUnmarked = 16
)

// errLock says that a call names the lock of an index.
var errLock = errors.New("the lock of git's index")

func (p *places) notLock(name string) error {
	if dir, base := path.Split(p.fold(name)); gitrepo.IsIndexDraft(base) && p.kinds[path.Clean(dir)] == spec.GitStore {
		return errLock
	}
	return nil
}

// refuseHostsLock fails for a missing lock too, since the host could make it before the call goes on.
func (g *Guard) refuseHostsLock(c *call, f file) error {
	if err := g.check(c, f, (*places).notLock); !errors.Is(err, errLock) {
		return err
	}
	name, stat := c.descriptor(f.fd), os.Stat
	if f.name != "" {
		name, stat = name+"/"+f.name, os.Lstat
	}
	lock, err := stat(name)
	if err != nil || !lock.Mode().IsRegular() || lock.Mode()&os.ModeSticky != 0 || slices.ContainsFunc(g.unmarked, func(held *os.File) bool {
		made, err := held.Stat()
		return err == nil && os.SameFile(made, lock)
	}) {
		return err
	}
	return unix.EROFS
}

// markLock holds on to a lock whose filesystem keeps no mark, so that no other file can get its inode.
func (g *Guard) markLock(fd int, mode uint32) {
	var stat unix.Stat_t
	if unix.Fchmod(fd, mode|madeInside) == nil && unix.Fstat(fd, &stat) == nil && stat.Mode&madeInside != 0 {
		return
	}
	if held, err := os.OpenFile(hostpath.OfDescriptor(uintptr(fd)), unix.O_PATH, 0); err == nil {
		g.unmarked = append(g.unmarked, held)
		g.forgetLocks(maxUnmarked)
	}
}

func (g *Guard) forgetLocks(keep int) {
	for ; len(g.unmarked) > keep; g.unmarked = g.unmarked[1:] {
		_ = g.unmarked[0].Close()
	}
}

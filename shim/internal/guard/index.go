package guard

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/spec"
)

// Git on the host trusts the paths in an index. So none is written in place or
// gets a second name, and a file that is renamed to one is checked first.

// errIndex says that a call names an index.
var errIndex = errors.New("git's index")

func (p *places) notIndex(name string) error {
	if dir, base := path.Split(p.fold(name)); gitrepo.IsIndex(base) && p.kinds[path.Clean(dir)] == spec.GitStore {
		return errIndex
	}
	return nil
}

func (g *Guard) refuseIndex(c *call, files ...file) error {
	for _, f := range files {
		if err := g.check(c, f, (*places).notIndex); errors.Is(err, errIndex) {
			return unix.EROFS
		} else if err != nil {
			return err
		}
	}
	return nil
}

// replaceIndex puts a checked copy in the file's place, since the sandbox may still have the file open.
func (g *Guard) replaceIndex(c *call, from, to file) error {
	var dirs [2]string
	for i, f := range []file{from, to} {
		fd, _, err := g.hold(c, f)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		dirs[i] = hostpath.OfDescriptor(uintptr(fd)) + "/"
	}
	source, target := dirs[0]+from.name, dirs[1]+to.name
	// Under such a name it takes no writer either, and git prunes one that is left behind.
	draft := dirs[1] + "sharedindex." + rand.Text()
	defer func() { _ = unix.Unlink(draft) }()
	if err := copyIndex(source, draft, configOf(dirs[1])); err != nil {
		return err
	}
	if err := unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, target, uint(c.args[4])); err != nil {
		return err
	}
	if err := unix.Rename(source, draft); err != nil {
		return err
	}
	if g.reply(c, outcome(nil)) != nil {
		_ = unix.Rename(draft, source) // an interrupted call comes again
	}
	return errAnswered
}

// configOf reads the config for a git folder, which for a worktree lies two levels up.
func configOf(dir string) string {
	if _, err := os.Lstat(dir + "commondir"); err == nil {
		dir += "../../"
	}
	config, _ := gitrepo.Local{}.ReadFile(dir + "config")
	return string(config)
}

// copyIndex keeps the time too, by which git knows the entries that it must not trust.
func copyIndex(from, to, config string) error {
	var stat unix.Stat_t
	fd, err := unix.Open(from, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0 || stat.Size > gitrepo.MaxIndex {
		return unix.EPERM
	}
	source, err := os.Open(hostpath.OfDescriptor(uintptr(fd)))
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	draft, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = draft.Close() }()
	if _, err := io.CopyN(draft, source, stat.Size); err != nil {
		return err
	}
	index, err := unix.Mmap(int(draft.Fd()), 0, int(stat.Size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(index) }()
	if !gitrepo.IsSafeIndex(index, config) {
		return unix.EPERM
	}
	return cmp.Or(draft.Chown(int(stat.Uid), int(stat.Gid)), draft.Chmod(os.FileMode(stat.Mode).Perm()),
		os.Chtimes(hostpath.OfDescriptor(draft.Fd()), time.Time{}, time.Unix(stat.Mtim.Unix())))
}

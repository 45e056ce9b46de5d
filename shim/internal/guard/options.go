package guard

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/spec"
)

// gitrepo.PatchOptions is read-only, but no rebase works without it. So a
// sandbox may make it, open it and remove it, and can put nothing in it.

// errOptions says that a call names that file.
var errOptions = errors.New("the options of a rebase")

func (p *places) notOptions(name string) error {
	store, found := strings.CutSuffix(p.fold(name), "/"+gitrepo.PatchOptions)
	if found && p.kinds[store] == spec.GitStore && p.kind(name) == spec.ReadOnly && p.mayWrite(path.Dir(name)) == nil {
		return errOptions
	}
	return nil
}

func (g *Guard) isOptions(c *call, f file) bool {
	return errors.Is(g.check(c, f, (*places).notOptions), errOptions)
}

// openEmpty answers a call for writing with a descriptor that takes none.
func (g *Guard) openEmpty(c *call, f file) error {
	if c.args[2]&unix.O_CREAT != 0 {
		return g.create(c, f, unix.O_RDONLY, false)
	}
	held, _, err := g.hold(c, f)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(held) }()
	if f.name != "" {
		entry, err := unix.Openat(held, f.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		_, held = unix.Close(held), entry
	}
	var stat unix.Stat_t
	if unix.Fstat(held, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size != 0 {
		return unix.EROFS
	}
	fd, err := unix.Open(hostpath.OfDescriptor(uintptr(held)), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	return cmp.Or(g.replyWithFile(c, fd), errAnswered)
}

package guard

import (
	"path"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/bellglass/bellglass/spec"
)

const errHidden = unix.EACCES

// places are one container's. Nothing can move into, out of or above one that is
// guarded, so what holds for a path when it is judged still holds when it is used.
type places struct {
	kinds map[string]spec.PlaceKind
	// fixed are the places and the folders above them.
	fixed     map[string]bool
	foldsCase bool
	// linked is by device and inode.
	linked map[[2]uint64]spec.PlaceKind
}

func newPlaces(live spec.Live) *places {
	p := &places{kinds: map[string]spec.PlaceKind{}, fixed: map[string]bool{}, foldsCase: live.FoldsCase}
	p.linked = map[[2]uint64]spec.PlaceKind{}
	for _, file := range live.Linked {
		inode := [2]uint64{file.Device, file.Inode}
		p.linked[inode] = max(p.linked[inode], file.Kind)
	}
	for _, place := range live.Places {
		at := p.fold(place.Path)
		p.kinds[at] = max(p.kinds[at], place.Kind)
		for ; at != "/" && place.Kind != spec.Writable; at = path.Dir(at) {
			p.fixed[at] = true
		}
	}
	return p
}

// fold takes for one name all that any such filesystem does: they spell out
// ligatures, take accents apart, and may ignore invisible characters.
func (p *places) fold(name string) string {
	if !p.foldsCase {
		return name
	}
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return unicode.ToUpper(r)
	}, name))))
}

// mayUse judges an open file by what it is, whichever name it was found under.
func (p *places) mayUse(descriptor string, changes bool) error {
	if len(p.linked) == 0 {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Stat(descriptor, &stat); err != nil || stat.Nlink < 2 {
		return err
	}
	switch kind := p.linked[[2]uint64{stat.Dev, stat.Ino}]; {
	case changes && kind >= spec.ReadOnly:
		return unix.EROFS
	case kind == spec.Hidden:
		return errHidden
	}
	return nil
}

func (p *places) kind(name string) spec.PlaceKind {
	for name = p.fold(name); len(name) > 1; name = name[:strings.LastIndexByte(name, '/')] {
		if kind := p.kinds[name]; kind != spec.Waypoint {
			return kind
		}
	}
	return spec.Writable
}

func (p *places) mayRead(name string) error {
	if p.kind(name) == spec.Hidden {
		return errHidden
	}
	return nil
}

func (p *places) mayWrite(name string) error {
	if p.kind(name) >= spec.ReadOnly {
		return unix.EROFS
	}
	return nil
}

func (p *places) maySymlink(name string) error {
	if p.kind(name) >= spec.GitStore || p.fixed[p.fold(name)] {
		return unix.EROFS
	}
	return nil
}

func (p *places) mayMove(from, to string) error {
	source, target := p.kind(from), p.kind(to)
	switch {
	case source >= spec.ReadOnly || target >= spec.ReadOnly:
		return unix.EROFS
	case p.fixed[p.fold(from)] || p.fixed[p.fold(to)]:
		return unix.EBUSY
	case target == spec.GitStore && source != spec.GitStore:
		return unix.EXDEV // it might be or hold a link; programs then copy it
	}
	return nil
}

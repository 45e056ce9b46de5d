package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/fault"
)

const (
	// maxChanges and maxPath bound what one call holds in memory. The second leaves room for a folder's own path.
	maxChanges, maxPath = 500_000, 3072
	maxPathBytes        = 256 << 20
)

// Change is one entry that differs between a folder and what the sandbox sees.
type Change struct {
	// Path is relative to the folder.
	Path          string
	before, after entry
	// Conflict says what the user has done there meanwhile, and Held why it is never applied.
	Conflict, Held string
	// LosesSetID is set where it is applied without its setuid or setgid bit.
	LosesSetID bool
	// GitDir is the git folder that it lies in, if any.
	GitDir string
}

// Before is the folder's version.
func (c *Change) Before() Version { return c.before.Version }

// After is the sandbox's version.
func (c *Change) After() Version { return c.after.Version }

// place is what a walk knows of a folder that it is in.
type place struct {
	path string
	// replaced is set where the sandbox sees nothing of the base's folder.
	replaced bool
	// held and conflict pass to all below it.
	held, conflict string
	gitDir         string
	// heldNames are held in it, whatever their case.
	heldNames []string
	host      entry
	note      *aside.Note
	setID     uint32
}

// scanner walks only where the sandbox has written, and what it has removed.
type scanner struct {
	ctx context.Context
	// upper holds what was written. view has the sandbox's version of that, and in a review is the same.
	base, upper, view tree
	scope             scope
	// part is nil for a layer of an image.
	part *part
	// settledIn lists the names in each folder that have been settled.
	settledIn map[string][]string

	// repositories are the host's working folders that the walk has passed, below the top.
	repositories []string
	// replacedGit are the host's git folders of which the sandbox sees nothing.
	replacedGit []string

	changes   []*Change
	pathBytes int
}

func (s *scanner) run() error {
	top := place{path: ".", host: s.base.look(".")}
	if s.part != nil {
		top.note, top.conflict = s.part.judgeFolder(".", top.host)
	}
	err := s.walk(top, s.view.look("."))
	if s.upper.budget != nil && *s.upper.budget < 0 {
		err = errTooMuch
	}
	if errors.Is(err, errTooMuch) {
		err = fault.Refusef("name the paths that you want", "the changes are too many or too large to take at once")
	}
	if err = cmp.Or(s.ctx.Err(), err); err == nil {
		err = s.holdWhatGitRuns()
		s.hold()
	}
	return err
}

// walk compares what lies in a folder of the base or of the view, or of both.
func (s *scanner) walk(at place, seen entry) error {
	written, names, err := s.namesIn(&at, seen)
	if err != nil {
		c := &Change{Path: at.path, before: at.host, after: seen}
		if last := len(s.changes) - 1; last >= 0 && s.changes[last].Path == at.path {
			c, s.changes = s.changes[last], s.changes[:last]
		}
		c.Held = "it cannot be read: " + unknown(err).flaw.Error()
		s.changes = append(s.changes, c)
		return nil
	}
	s.noticeGit(&at, written)
	for _, name := range names {
		if inner := path.Join(at.path, name); s.scope.touches(inner) {
			_, isWritten := slices.BinarySearch(written, name)
			if err := cmp.Or(s.ctx.Err(), s.visit(at, inner, isWritten)); err != nil {
				return err
			}
		}
	}
	return nil
}

// namesIn returns, sorted, the names that the sandbox has written in a folder, and all that may differ.
func (s *scanner) namesIn(at *place, seen entry) (written, names []string, err error) {
	at.replaced = at.replaced || seen.Kind != Dir
	if s.part == nil {
		return s.namesInLayer(at, seen)
	}
	if seen.Kind == Dir {
		if written, err = s.upper.names(at.path); err != nil {
			return nil, nil, err
		}
		mark, _ := s.upper.attribute(at.path, "user.overlay.opaque")
		at.replaced = at.replaced || mark == "y"
	}
	// In a folder that an apply made, the sandbox's files are settled, and any others are the user's own.
	if wasMade := seen.Kind == Dir && s.part.wasMade(at.path); at.replaced && at.host.Kind == Dir && !wasMade {
		names, err = s.base.names(at.path)
		if seen.Kind == Dir && at.note != nil { // what the user has added since, the sandbox never removed
			names = slices.DeleteFunc(names, func(name string) bool { return !hasName(at.note, name) })
		}
	}
	slices.Sort(written)
	return written, sorted(written, names, s.settledIn[at.path]), err
}

func sorted[S ~string](lists ...[]S) []S {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s *scanner) visit(parent place, name string, isWritten bool) error {
	c := &Change{Path: name, before: s.base.look(name), Held: parent.held, Conflict: parent.conflict}
	if isWritten || s.part == nil {
		if c.after = s.view.look(name); c.after.whiteout {
			c.after = entry{}
		}
	}
	if s.part != nil && s.part.isMountPoint(c) {
		return nil
	}
	at := place{path: name, replaced: parent.replaced, gitDir: parent.gitDir, host: c.before, setID: c.after.setID}
	if s.part != nil && c.before.Kind == Dir {
		at.note, at.conflict = s.part.judgeFolder(name, c.before)
	}
	isNeeded := c.after.Kind == Dir && c.before.Kind != Dir // by what lies in it
	if (s.scope.holds(name) || isNeeded) && s.differs(c, at) {
		c.Held = cmp.Or(c.Held, s.whyHeld(c))
		holdGit(c, parent)
		// A folder's setgid bit is inherited, on the host too.
		c.LosesSetID = c.after.setID != 0 && (c.after.Kind == File || c.after.setID&^(parent.setID|c.before.setID) != 0)
		if s.part != nil {
			c.Conflict = cmp.Or(c.Conflict, s.part.judge(c, parent, at))
		}
		if s.pathBytes += len(name); len(s.changes) == maxChanges || s.pathBytes > maxPathBytes {
			return errTooMuch
		}
		s.changes = append(s.changes, c)
		if isNeeded {
			at.held, at.conflict = c.Held, c.Conflict
		}
	}
	if c.before.Kind != Dir && c.after.Kind != Dir || c.before.Kind == Unknown || c.after.Kind == Unknown || len(name) > maxPath {
		return nil
	}
	at.held, at.conflict = cmp.Or(parent.held, at.held, heldByName(name, parent)), cmp.Or(parent.conflict, at.conflict)
	return s.walk(at, c.after)
}

// differs completes both entries, where it must read them to tell.
func (s *scanner) differs(c *Change, at place) bool {
	c.after = s.view.sum(s.ctx, c.Path, c.after)
	if s.part != nil && s.part.isUntouched(c, at) {
		return false
	}
	c.before = s.base.sum(s.ctx, c.Path, c.before)
	return c.Before() != c.After() || c.after.Kind == Unknown || c.after.Kind == File && c.after.setID&^c.before.setID != 0
}

// whyHeld covers all but git's files and links.
func (s *scanner) whyHeld(c *Change) string {
	for _, e := range []entry{c.after, c.before} {
		switch {
		case e.Kind == Unknown:
			return "it cannot be read: " + e.flaw.Error()
		case e.Kind == Special:
			return "it is a socket, a device or a pipe"
		case s.part != nil && (e.Kind == File && e.Mode&0o400 == 0 || e.Kind == Dir && e.Mode&0o500 != 0o500):
			return "its owner may not read it"
		}
	}
	switch {
	case len(c.Path) > maxPath:
		return fmt.Sprintf("its path is longer than %d bytes", maxPath)
	case s.part != nil && c.before.Kind != Absent && c.before.uid != s.part.owner.uid:
		return "it belongs to another user"
	}
	return ""
}

// checkHeldStill fails if the sandbox took a file away from under the walk. To hold that back would apply a part.
func (s *scanner) checkHeldStill() error {
	for _, c := range s.changes {
		if errors.Is(c.after.flaw, errMoving) || errors.Is(c.after.flaw, fs.ErrNotExist) {
			return movedOn(s.part.shown(c.Path))
		}
	}
	return nil
}

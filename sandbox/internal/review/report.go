package review

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// Report lists changes. Its texts come from the workload.
type Report struct {
	// Changes are those outside git's folders that are not held back.
	Changes []Listed
	Held    []Reasoned
	// Conflicts name Changes again.
	Conflicts []Reasoned
	// GitFiles counts the changes in git's folders, and Refs has those that move a ref.
	GitFiles int
	Refs     []Ref
	// Digest stands for all that an apply would write.
	Digest string
	// Interrupted is set while the folder has a part of an apply.
	Interrupted bool
}

// Listed is one change.
type Listed struct {
	Path          string
	Before, After Version
	// Lines are counted only by a diff.
	Lines
}

// Reasoned is a path, and why it is not applied.
type Reasoned struct{ Path, Reason string }

// Ref is a file in which git keeps a branch, a tag or HEAD, with its text.
type Ref struct{ Path, Before, After string }

// DiffOptions shape a diff.
type DiffOptions struct {
	// Paths are clean, and relative to the folder. None means all.
	Paths []string
	// Patch, unless nil, gets the patch. With NoBinary, that only names binary files.
	Patch    io.Writer
	NoBinary bool
	// Remember binds the next apply to what this diff has found.
	Remember bool
}

func (o DiffOptions) scope() scope { return scopeOf(o.Paths) }

// Diff compares the folder, as it is now, with what the sandbox has made of it.
func (r *Review) Diff(ctx context.Context, options DiffOptions) (report Report, err error) {
	err = r.withParts(func(parts []*part) error {
		for _, p := range parts {
			s, err := p.scan(ctx, options.scope())
			if err != nil {
				return err
			}
			report.Interrupted = report.Interrupted || p.isInterrupted()
			// First, since a reader who quits halfway has seen some of it.
			if options.Remember {
				if err := p.remember(s); err != nil {
					return err
				}
			}
			if err := report.add(s, p.shown, &options); err != nil {
				return err
			}
		}
		return nil
	})
	return report, err
}

// isShown reports whether a diff tells of a change that an apply would write.
func (c *Change) isShown() bool { return c.Held == "" && (c.GitDir == "" || c.isRef()) }

func (c *Change) isRef() bool {
	name := strings.TrimPrefix(c.Path, c.GitDir+"/")
	return c.GitDir != "" && (name == "HEAD" || name == "packed-refs" || within("refs", name)) && (c.before.Kind == File || c.after.Kind == File)
}

func (p *part) remember(s *scanner) error {
	shown, shownScope := maps.Clone(p.Shown), sorted(p.ShownScope, s.scope)
	maps.DeleteFunc(shown, func(name string, _ Version) bool { return s.scope.holds(name) })
	for _, c := range s.changes {
		if c.isShown() {
			shown[c.Path] = c.After()
		}
	}
	if maps.Equal(shown, p.Shown) && slices.Equal(shownScope, p.ShownScope) {
		return nil
	}
	p.Shown, p.ShownScope = shown, shownScope
	return p.commit()
}

// add lists a scan's changes. With options it also counts their lines, and writes the patch.
func (r *Report) add(s *scanner, shown func(string) string, options *DiffOptions) error {
	digest, held, listed := sha256.New(), map[string]string{}, map[Reasoned]bool{}
	_, _ = io.WriteString(digest, r.Digest) // a hash never fails
	hold := func(name, reason string) {
		if entry := (Reasoned{shown(name), reason}); !listed[entry] {
			listed[entry], r.Held = true, append(r.Held, entry)
		}
	}
	for _, c := range s.changes {
		if c.isShown() {
			_, _ = fmt.Fprintf(digest, "%q %#v\n", c.Path, c.After())
		}
		switch held[c.Path] = c.Held; {
		case c.Held == heldHistory, c.Held == heldRemoval, c.Held == heldObjects:
			hold(c.repository(), c.Held)
		case c.Held != "":
			if held[path.Dir(c.Path)] != c.Held { // a folder stands for all that lies in it
				hold(c.Path, c.Held)
			}
		case c.GitDir != "":
			r.GitFiles++
		default:
			entry := Listed{Path: shown(c.Path), Before: c.Before(), After: c.After()}
			if options != nil {
				var err error
				if entry.Lines, err = writePatch(s, c, entry.Path, options); errors.Is(err, errMoving) {
					return movedOn(entry.Path)
				} else if err != nil {
					return err
				}
			}
			if r.Changes = append(r.Changes, entry); c.Conflict != "" {
				r.Conflicts = append(r.Conflicts, Reasoned{entry.Path, c.Conflict})
			}
			if c.LosesSetID {
				hold(c.Path, "its setuid or setgid bit; the rest of it is applied")
			}
		}
	}
	for _, ref := range s.movedRefs() {
		ref.Path = shown(ref.Path)
		r.Refs = append(r.Refs, ref)
	}
	r.Digest = hex.EncodeToString(digest.Sum(nil)[:16])
	return nil
}

func movedOn(name string) error {
	return fault.Failf("try again once the sandbox has stopped writing", "%s changed while it was read", name)
}

// checkIsAsShown refuses a change that differs from what a diff has shown for its path.
func (p *part) checkIsAsShown(name string, changes []*Change) error {
	for _, c := range changes {
		if shown, found := p.Shown[c.Path]; c.isShown() && scope(p.ShownScope).holds(c.Path) && (!found || shown != c.After()) {
			return fault.Refusef("look again with 'bellglass diff "+name+"'", "the sandbox has changed %s since the last diff", p.shown(c.Path))
		}
	}
	return nil
}

func conflictError(conflicts []Reasoned, hint string) error {
	first, more := conflicts[0], ""
	if len(conflicts) > 1 {
		more = fmt.Sprintf(", and %d more", len(conflicts)-1)
	}
	return fault.Refusef(hint, "%w at %s (%s)%s; nothing was written", ErrConflict, first.Path, first.Reason, more)
}

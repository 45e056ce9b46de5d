package audit

import (
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

// Bounds on a record's text, in bytes. Even with every byte escaped, a line
// stays under maxLine.
const (
	maxField       = 1 << 10
	maxProgramArgs = 2 << 10
	maxCommandArgs = 8 << 10
	maxList        = 20 << 10
	// itemCost keeps a list of empty items within bounds too.
	itemCost = 4
	maxLine  = 256 << 10
)

// Clean returns r with its secrets masked and its text cut to the bounds. It
// shares no list with r.
func (s *Secrets) Clean(r Record) Record {
	c := clipper{secrets: s, cut: r.Truncated}
	// Records are found by these, so they stay as they are.
	for _, name := range []*string{&r.Name, &r.Pod.Namespace, &r.Pod.Name, &r.Pod.UID, &r.Exec, &r.Rule} {
		c.left = maxField
		c.keep(name, nil)
	}
	for _, field := range []*string{&r.Detail, &r.Request} {
		c.left = maxField
		c.text(field)
	}
	// No variable of the workload's can hide which file ran, or which domain it tried.
	c.left = maxField
	c.textUpTo(&r.Path, nameAt(r.Path))
	if c.left = maxField; r.Host != "" && (r.Rule == r.Host || strings.HasPrefix(r.Rule, r.Host+":")) {
		c.keep(&r.Host, nil) // the profile names it
	} else {
		c.textUpTo(&r.Host, len(r.Host)-len(Domain(r.Host)))
	}
	if c.left = maxCommandArgs; r.Event == Program {
		c.left = maxProgramArgs
	}
	args, next, program := r.Args, 0, programAt(r.Args)
	r.Args = clipList(&c, args, func(arg *string) {
		byForm, ownEnd := secretsOfArgument(args, next, c.left), len(*arg)
		if next <= program {
			// A setting or a whole line, put there by mistake, keeps its secrets.
			if ownEnd = nameAt(*arg); isPath(*arg) {
				byForm = spansBefore(byForm, *arg, ownEnd)
			}
		}
		c.keep(arg, s.find(byForm, *arg, c.left, ownEnd))
		next++
	})
	c.left = maxList
	r.Reasons = clipList(&c, r.Reasons, func(reason *wire.Denial) {
		c.text(&reason.Cause)
		c.text(&reason.Hint)
	})
	r.Changes = clipList(&c, r.Changes, func(change *wire.Change) { c.text(&change.Detail) })
	r.Truncated = c.cut
	return r
}

// nameAt is where the last part of a path begins.
func nameAt(path string) int { return strings.LastIndexByte(path, '/') + 1 }

func isPath(arg string) bool {
	return strings.HasPrefix(strings.TrimLeft(arg, "."), "/") && !strings.ContainsAny(arg, " \t\r\n")
}

// spansBefore cuts spans so that they spare text from kept on, and the slash or dot before it.
func spansBefore(spans []span, text string, kept int) (cut []span) {
	if kept == len(text) {
		return spans
	}
	for _, at := range spans {
		if at.end = min(at.end, kept-1); at.end > at.start {
			cut = append(cut, at)
		}
	}
	return cut
}

// clipper spends a budget of bytes.
type clipper struct {
	secrets *Secrets
	left    int
	cut     bool
}

func (c *clipper) text(s *string) { c.textUpTo(s, len(*s)) }

// textUpTo masks what the workload can choose, a value or a form, only before ownEnd.
func (c *clipper) textUpTo(s *string, ownEnd int) {
	room := max(c.left, 0)
	c.keep(s, c.secrets.find(spansBefore(secretsByForm(*s, prose, room), *s, ownEnd), *s, room, ownEnd))
}

// keep takes secrets that were found in the whole text, so that the cut leaves
// no half of one.
func (c *clipper) keep(s *string, secrets []span) {
	room := max(c.left, 0)
	masked := mask(*s, room, secrets)
	c.cut = c.cut || max(len(*s), len(masked)) > room
	*s = masked[:min(len(masked), room)]
	c.left -= len(*s) + itemCost
}

func clipList[T any](c *clipper, list []T, clip func(*T)) []T {
	var kept []T
	for _, item := range list {
		if c.left <= 0 {
			c.cut = true
			break
		}
		clip(&item)
		kept = append(kept, item)
	}
	return slices.Clip(kept)
}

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
	c.textUpTo(&r.Path, strings.LastIndexByte(r.Path, '/')+1)
	if c.left = maxField; r.Host != "" && (r.Rule == r.Host || strings.HasPrefix(r.Rule, r.Host+":")) {
		c.keep(&r.Host, nil) // the profile names it
	} else {
		c.textUpTo(&r.Host, len(r.Host)-len(Domain(r.Host)))
	}
	if c.left = maxCommandArgs; r.Event == Program {
		c.left = maxProgramArgs
	}
	args, next := r.Args, 0
	r.Args = clipList(&c, args, func(arg *string) {
		c.keep(arg, s.find(secretsOfArgument(args, next, c.left), *arg, c.left, len(*arg)))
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

// clipper spends a budget of bytes.
type clipper struct {
	secrets *Secrets
	left    int
	cut     bool
}

func (c *clipper) text(s *string) { c.textUpTo(s, len(*s)) }

// textUpTo masks the workload's own values only before ownEnd.
func (c *clipper) textUpTo(s *string, ownEnd int) {
	room := max(c.left, 0)
	c.keep(s, c.secrets.find(secretsByForm(*s, room), *s, room, ownEnd))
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

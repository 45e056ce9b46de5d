package audit

import (
	"slices"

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

// Clip returns r with its text cut to the bounds. It shares no list with r.
func (r Record) Clip() Record {
	clipper := clipper{cut: r.Truncated}
	for _, field := range []*string{
		&r.Name, &r.Pod.Namespace, &r.Pod.Name, &r.Pod.UID, &r.Exec, &r.Path, &r.Detail, &r.Host, &r.Rule, &r.Request,
	} {
		clipper.left = maxField
		clipper.text(field)
	}
	if clipper.left = maxCommandArgs; r.Event == Program {
		clipper.left = maxProgramArgs
	}
	r.Args = clipList(&clipper, r.Args, clipper.text)
	clipper.left = maxList
	r.Reasons = clipList(&clipper, r.Reasons, func(reason *wire.Denial) {
		clipper.text(&reason.Cause)
		clipper.text(&reason.Hint)
	})
	r.Changes = clipList(&clipper, r.Changes, func(change *wire.Change) { clipper.text(&change.Detail) })
	r.Truncated = clipper.cut
	return r
}

// clipper spends a budget of bytes.
type clipper struct {
	left int
	cut  bool
}

func (c *clipper) text(s *string) {
	if room := max(c.left, 0); len(*s) > room {
		*s, c.cut = (*s)[:room], true
	}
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

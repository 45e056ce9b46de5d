package review

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/gitrepo"
)

const (
	heldOutside = "it is a link that leaves the folder, or leads into git's"
	// maxLinks is the kernel's own limit on the links in one path.
	maxLinks = 40
)

// hold completes what a walk has held back. Parents come before what lies in them.
func (s *scanner) hold() {
	s.settleGit()
	byPath := make(map[string]*Change, len(s.changes))
	for _, c := range s.changes {
		byPath[c.Path] = c
	}
	// A link that is held back leaves another in its place, so those through it are judged again.
	for round, more := 0, true; more; round++ {
		s.spread(byPath)
		more = false
		for _, c := range s.changes {
			if c.Held == "" && c.after.Kind == Link && (round > maxLinks || !s.staysInside(c, byPath)) {
				c.Held, more = heldOutside, true
			}
		}
	}
}

// spread holds back what cannot be done without something that is held back.
func (s *scanner) spread(byPath map[string]*Change) {
	for _, c := range slices.Backward(s.changes) {
		if parent := byPath[path.Dir(c.Path)]; parent != nil && parent.after.Kind != Dir && c.Held != "" {
			parent.Held = cmp.Or(parent.Held, "something in it is held back")
		}
	}
	for _, c := range s.changes {
		if parent := byPath[path.Dir(c.Path)]; parent != nil && parent.before.Kind != Dir {
			c.Held = cmp.Or(c.Held, parent.Held)
		}
	}
}

// staysInside follows a link through the folder as it will be after the apply.
func (s *scanner) staysInside(link *Change, byPath map[string]*Change) bool {
	// After a name, where ".." leads would depend on what that name is later made to be.
	names := slices.DeleteFunc(strings.Split(string(link.after.Target), "/"), func(name string) bool { return name == "" || name == "." })
	if first := slices.IndexFunc(names, func(name string) bool { return name != ".." }); first >= 0 && slices.Contains(names[first:], "..") {
		return false
	}
	at, todo := path.Dir(link.Path), []string{path.Base(link.Path)}
	for links := 0; len(todo) > 0; {
		name := todo[0]
		if todo = todo[1:]; name == ".." && at == "." || gitrepo.IsGitName(name) {
			return false
		}
		next := path.Join(at, name)
		var v Version
		if c := byPath[next]; c != nil && c.Held == "" {
			v = c.After()
		} else if c != nil && c.Held == heldOutside {
			return false
		} else {
			v = s.base.look(next).Version
		}
		switch {
		case v.Kind == Unknown || path.IsAbs(string(v.Target)):
			return false
		case v.Kind != Link:
			at = next
		case links == maxLinks:
			return true // it leads nowhere
		default:
			todo, links = append(strings.Split(string(v.Target), "/"), todo...), links+1
		}
	}
	return true
}

// Package seccomp turns named groups of syscalls into an OCI seccomp filter.
// It is pure: it reads nothing from the machine and needs no libseccomp.
package seccomp

import (
	"fmt"
	"slices"
	"strings"
)

// GroupPrefix marks an entry of an allow or deny list as a group: "@exec".
const GroupPrefix = "@"

// Policy says which syscalls a sandbox may make: those of Base, Groups and
// Allow, less those of Deny. Allow and Deny hold syscall names or "@group".
type Policy struct {
	Groups      []Group
	Allow, Deny []string
}

// Amend returns p with more entries allowed and then more denied, each undoing
// whatever p said about it. The result is canonical: its lists are sorted, and
// Allow and Deny hold no groups. Entries are not checked; see Validate.
func (p Policy) Amend(allow, deny []string) Policy {
	amended := Policy{Groups: slices.Clone(p.Groups)}
	amended.apply(p.Allow, p.Deny)
	amended.apply(allow, deny)

	order := Groups()
	slices.SortFunc(amended.Groups, func(a, b Group) int { return slices.Index(order, a) - slices.Index(order, b) })
	amended.Groups = slices.Compact(without(amended.Groups, Base))
	if len(amended.Groups) == 0 {
		amended.Groups = nil
	}
	amended.Allow, amended.Deny = sortedSet(amended.Allow), sortedSet(amended.Deny)
	return amended
}

func (p *Policy) apply(allow, deny []string) {
	for _, entry := range allow {
		if group, ok := asGroup(entry); ok {
			p.Groups = append(p.Groups, group)
			p.Deny = slices.DeleteFunc(p.Deny, group.holds)
		} else {
			p.Allow, p.Deny = append(p.Allow, entry), without(p.Deny, entry)
		}
	}
	for _, entry := range deny {
		if group, ok := asGroup(entry); ok {
			// Calls that a remaining group shares stay, through that group:
			// denying IP sockets must not take connect from Unix sockets.
			p.Groups = without(p.Groups, group)
			p.Allow = slices.DeleteFunc(p.Allow, group.holds)
		} else {
			p.Deny, p.Allow = append(p.Deny, entry), without(p.Allow, entry)
		}
	}
}

// Validate reports the first unknown group or syscall in p, or a forbidden
// call that it allows.
func (p Policy) Validate() error {
	for _, group := range p.Groups {
		if !group.Known() {
			return fmt.Errorf("unknown syscall group %q", group)
		}
	}
	for _, entry := range slices.Concat(p.Allow, p.Deny) {
		if group, ok := asGroup(entry); ok && !group.Known() {
			return fmt.Errorf("unknown syscall group %q", group)
		} else if !ok && !Known(entry) {
			return fmt.Errorf("unknown syscall %q", entry)
		}
	}
	for _, entry := range p.Allow {
		if reason, forbidden := Forbidden(entry); forbidden {
			return fmt.Errorf("no profile can allow %s: %s", entry, reason)
		}
	}
	if slices.Contains(p.Deny, GroupPrefix+string(Base)) {
		return fmt.Errorf("the group %s cannot be denied: no program runs without it", Base)
	}
	return nil
}

// syscalls lists what a canonical policy allows on arch, sorted.
func (p Policy) syscalls(arch Arch) []string {
	names := slices.Concat(Base.definition().syscalls, p.Allow)
	for _, group := range p.Groups {
		names = append(names, group.definition().syscalls...)
	}
	return slices.DeleteFunc(sortedSet(names), func(name string) bool {
		return !arch.Has(name) || inTable(p.Deny, name)
	})
}

func asGroup(entry string) (Group, bool) {
	name, ok := strings.CutPrefix(entry, GroupPrefix)
	return Group(name), ok
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(item T) bool { return item == unwanted })
}

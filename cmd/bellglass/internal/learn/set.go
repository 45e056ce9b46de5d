package learn

import (
	"maps"
	"slices"

	"github.com/bellglass/bellglass/seccomp"
)

// set holds names: of syscalls, or of hosts.
type set map[string]bool

func setOf(names []string) set {
	s := set{}
	for _, name := range names {
		s[name] = true
	}
	return s
}

func (s set) sorted() []string { return slices.Sorted(maps.Keys(s)) }

func (s set) union(other set) set { return setOf(slices.Concat(s.sorted(), other.sorted())) }

func (s set) within(other set) set {
	return setOf(slices.DeleteFunc(s.sorted(), func(name string) bool { return !other[name] }))
}

func (s set) without(other set) set {
	return setOf(slices.DeleteFunc(s.sorted(), func(name string) bool { return other[name] }))
}

// allowedBy lists what a policy allows, on any architecture.
func allowedBy(policy seccomp.Policy) set {
	policy = policy.Amend(nil, nil)
	names := slices.Concat(seccomp.Base.Syscalls(), policy.Allow)
	for _, group := range policy.Groups {
		names = append(names, group.Syscalls()...)
	}
	return setOf(names).without(setOf(policy.Deny))
}

// countHere is how many calls a policy allows on this machine.
func countHere(policy seccomp.Policy) int {
	return len(slices.DeleteFunc(allowedBy(policy).sorted(), func(name string) bool { return !seccomp.NativeArch().Has(name) }))
}

package seccomp

import (
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// Narrow returns ours, a filter from Generate, without the calls that the
// caller's filter never allows, and the sorted names of those calls. Our errno
// and argument rules stay, so the result never allows more than ours.
//
// hasUnappliedConditions reports that the caller's filter would block, by its
// arguments, some call that the result may allow. Neither input is changed.
func Narrow(ours, callers *specs.LinuxSeccomp) (narrowed *specs.LinuxSeccomp, removed []string, hasUnappliedConditions bool) {
	verdicts := readFilter(callers)
	narrowed = &specs.LinuxSeccomp{DefaultAction: ours.DefaultAction, Architectures: slices.Clone(ours.Architectures)}
	if ours.DefaultErrnoRet != nil {
		narrowed.DefaultErrnoRet = new(*ours.DefaultErrnoRet)
	}
	for _, rule := range ours.Syscalls {
		var kept []string
		for _, name := range rule.Names {
			verdict := verdicts.of(name)
			if verdict.neverAllows() {
				removed = append(removed, name)
				continue
			}
			kept = append(kept, name)
			hasUnappliedConditions = hasUnappliedConditions || !verdict.allowsAll(rule.Args)
		}
		if len(kept) > 0 {
			rule.Names, rule.Args = kept, slices.Clone(rule.Args)
			narrowed.Syscalls = append(narrowed.Syscalls, rule)
		}
	}
	return narrowed, sortedSet(removed), hasUnappliedConditions
}

// verdict is what a caller's filter does with one syscall.
type verdict struct {
	allowed bool // the outcome when no conditional rule matches
	settled bool // a rule without conditions gave that outcome; later rules never match
	// The conditional rules that allow and block the call.
	allowedWhen, blockedWhen []conditions
}

type verdicts struct {
	byName         map[string]verdict
	allowByDefault bool
}

func (v verdicts) of(name string) verdict {
	if found, ok := v.byName[name]; ok {
		return found
	}
	return verdict{allowed: v.allowByDefault}
}

func readFilter(filter *specs.LinuxSeccomp) verdicts {
	// runc takes an empty filter to mean none.
	if filter == nil || filter.DefaultAction == "" && len(filter.Syscalls) == 0 {
		return verdicts{allowByDefault: true}
	}
	all := verdicts{byName: map[string]verdict{}, allowByDefault: lets(filter.DefaultAction)}
	for _, rule := range filter.Syscalls {
		allows := lets(rule.Action)
		if allows && all.allowByDefault {
			continue // as runc does, so it cannot shield the call from a later rule
		}
		for _, name := range rule.Names {
			v := all.of(name)
			switch {
			case v.settled || !Known(name):
				continue
			case len(rule.Args) == 0:
				v.allowed, v.settled = allows, true
			case allows:
				v.allowedWhen = append(v.allowedWhen, rule.Args)
			default:
				v.blockedWhen = append(v.blockedWhen, rule.Args)
			}
			all.byName[name] = v
		}
	}
	return all
}

// lets reports whether the call goes ahead. A tracer or a listener might let
// it, but the sandbox has neither.
func lets(action specs.LinuxSeccompAction) bool {
	return action == specs.ActAllow || action == specs.ActLog
}

func (v verdict) neverAllows() bool { return !v.allowed && len(v.allowedWhen) == 0 }

// allowsAll reports whether every call that meets ours is sure to be allowed.
// That is so for the engines' default rules on clone and socket, which would
// otherwise be reported for every container.
func (v verdict) allowsAll(ours conditions) bool {
	for _, blocked := range v.blockedWhen {
		if !everyOne(blocked, func(c specs.LinuxSeccompArg) bool { holds, sure := given(ours, c); return sure && !holds }) {
			return false
		}
	}
	return v.allowed || slices.ContainsFunc(v.allowedWhen, func(allowed conditions) bool {
		return everyOne(allowed, func(c specs.LinuxSeccompArg) bool { holds, sure := given(ours, c); return sure && holds })
	})
}

func everyOne(list conditions, test func(specs.LinuxSeccompArg) bool) bool {
	return !slices.ContainsFunc(list, func(c specs.LinuxSeccompArg) bool { return !test(c) })
}

// given evaluates a condition on the calls that meet ours, if they all agree.
func given(ours conditions, c specs.LinuxSeccompArg) (holds, sure bool) {
	for _, known := range ours {
		switch {
		case known.Index != c.Index:
		case known.Op == specs.OpEqualTo:
			return compare(known.Value, c)
		case known.Op == specs.OpMaskedEqual && c.Op == specs.OpMaskedEqual && c.Value&^known.Value == 0:
			return compare(known.ValueTwo, c)
		}
	}
	return false, false
}

func compare(argument uint64, c specs.LinuxSeccompArg) (holds, sure bool) {
	switch c.Op {
	case specs.OpEqualTo:
		return argument == c.Value, true
	case specs.OpNotEqual:
		return argument != c.Value, true
	case specs.OpLessThan:
		return argument < c.Value, true
	case specs.OpLessEqual:
		return argument <= c.Value, true
	case specs.OpGreaterThan:
		return argument > c.Value, true
	case specs.OpGreaterEqual:
		return argument >= c.Value, true
	case specs.OpMaskedEqual:
		return argument&c.Value == c.ValueTwo, true
	}
	return false, false
}

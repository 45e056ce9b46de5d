package seccomp

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	specs "github.com/opencontainers/runtime-spec/specs-go"
)

func TestNarrow(t *testing.T) {
	policy := Policy{Groups: []Group{Files, Processes, LocalSockets, IPSockets}}
	ours := mustGenerate(t, policy, AMD64)
	rule := func(action specs.LinuxSeccompAction, names string, args ...specs.LinuxSeccompArg) specs.LinuxSyscall {
		return specs.LinuxSyscall{Action: action, Names: strings.Fields(names), Args: args}
	}
	denylist := func(rules ...specs.LinuxSyscall) *specs.LinuxSeccomp {
		return &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: rules}
	}
	// allowlist has the given rules, then allows all of ours but those left out.
	allowlist := func(leftOut string, rules ...specs.LinuxSyscall) *specs.LinuxSeccomp {
		rest := slices.DeleteFunc(namesIn(ours), func(name string) bool { return slices.Contains(strings.Fields(leftOut), name) })
		return &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, Syscalls: append(rules, specs.LinuxSyscall{Action: specs.ActAllow, Names: rest})}
	}
	notVsock := specs.LinuxSeccompArg{Index: 0, Op: specs.OpNotEqual, Value: 40}

	for name, c := range map[string]struct {
		callers   *specs.LinuxSeccomp
		removed   string
		unapplied bool
	}{
		"no filter":                  {},
		"an empty filter":            {callers: &specs.LinuxSeccomp{}},
		"allows more than ours":      {callers: allowlist("", rule(specs.ActAllow, "mount ptrace"))},
		"allowlist":                  {callers: allowlist("mkdir socket"), removed: "mkdir socket"},
		"log lets a call through":    {callers: allowlist("mkdir", rule(specs.ActLog, "mkdir"))},
		"notify does not":            {callers: allowlist("mkdir", rule(specs.ActNotify, "mkdir")), removed: "mkdir"},
		"the first rule wins":        {callers: allowlist("", rule(specs.ActKill, "mkdir")), removed: "mkdir"},
		"conditional allow":          {callers: allowlist("write", rule(specs.ActAllow, "write", equal(0, 1))), unapplied: true},
		"conditions that ours imply": {callers: allowlist("socket clone", rule(specs.ActAllow, "socket", notVsock), rule(specs.ActAllow, "clone", masked(0, 0x10000000, 0)))},
		"a wider mask than ours":     {callers: allowlist("clone", rule(specs.ActAllow, "clone", masked(0, 0x7e020100, 0))), unapplied: true},
		"fewer families than ours":   {callers: allowlist("socket", rule(specs.ActAllow, "socket", equal(0, 1))), unapplied: true},
		"denylist":                   {callers: denylist(rule(specs.ActErrno, "mkdir mount"), rule(specs.ActKillProcess, "clone")), removed: "clone mkdir"},
		"denylist that also allows":  {callers: denylist(rule(specs.ActAllow, "mkdir"), rule(specs.ActErrno, "mkdir")), removed: "mkdir"},
		"conditional deny":           {callers: denylist(rule(specs.ActErrno, "socket", equal(0, 10))), unapplied: true},
		"a deny that ours covers":    {callers: denylist(rule(specs.ActErrno, "socket", equal(0, 17)))},
		"allows nothing":             {callers: &specs.LinuxSeccomp{DefaultAction: specs.ActKill}, removed: strings.Join(namesIn(ours), " ")},
	} {
		t.Run(name, func(t *testing.T) {
			narrowed, removed, unapplied := Narrow(ours, c.callers)
			if got := strings.Join(removed, " "); got != c.removed || unapplied != c.unapplied {
				t.Errorf("removed %q, unapplied %t; want %q, %t", got, unapplied, c.removed, c.unapplied)
			}
			want := policy
			want.Deny = strings.Fields(c.removed)
			if diff := cmp.Diff(mustGenerate(t, want, AMD64), narrowed); diff != "" {
				t.Errorf("not our filter less those names:\n%s", diff)
			}
			if !cmp.Equal(ours, mustGenerate(t, policy, AMD64)) {
				t.Fatal("Narrow changed its input")
			}
		})
	}
}

package seccomp

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	specs "github.com/opencontainers/runtime-spec/specs-go"
)

func mustGenerate(t testing.TB, policy Policy, arch Arch) *specs.LinuxSeccomp {
	t.Helper()
	filter, err := Generate(policy, arch)
	if err != nil {
		t.Fatal(err)
	}
	return filter
}

func namesIn(filter *specs.LinuxSeccomp) []string {
	var names []string
	for _, rule := range filter.Syscalls {
		names = append(names, rule.Names...)
	}
	return sortedSet(names)
}

// loosest allows all that a policy can.
func loosest() Policy {
	return Policy{Groups: Groups(), Allow: slices.DeleteFunc(Syscalls(), func(name string) bool {
		_, forbidden := Forbidden(name)
		return forbidden
	})}
}

func TestTablesAreSortedAndDistinct(t *testing.T) {
	if !slices.IsSorted(commonSyscalls) || !slices.IsSorted(amd64Syscalls) {
		t.Error("a table is not sorted")
	}
	if len(Syscalls()) != len(commonSyscalls)+len(amd64Syscalls) {
		t.Error("a name stands twice")
	}
}

func TestGroupsHoldKnownCallsOnce(t *testing.T) {
	owner := map[string]Group{}
	for _, group := range Groups() {
		for _, name := range group.Syscalls() {
			if _, forbidden := Forbidden(name); forbidden || !Known(name) {
				t.Errorf("%s holds %s, which is forbidden or unknown", group, name)
			}
			if other, shared := owner[name]; shared && (other != LocalSockets || group != IPSockets) {
				t.Errorf("%s is in both %s and %s, so denying one would not deny it", name, other, group)
			}
			owner[name] = group
		}
	}
	for _, set := range forbiddenSyscalls {
		for _, name := range set.syscalls {
			if !Known(name) {
				t.Errorf("forbidden call %s is misspelt", name)
			}
		}
	}
}

func TestGenerateRefuses(t *testing.T) {
	for want, policy := range map[string]Policy{
		`unknown syscall group "file"`:     {Groups: []Group{"file"}},
		`unknown syscall group "net"`:      {Deny: []string{"@net"}},
		`unknown syscall "opne"`:           {Allow: []string{"opne"}},
		`unknown syscall "ptrce"`:          {Deny: []string{"ptrce"}},
		"base cannot be denied":            {Deny: []string{"@base"}},
		"no profile can allow unshare":     {Allow: []string{"unshare"}},
		"no profile can allow setns":       {Allow: []string{"setns"}},
		"no profile can allow clone3":      {Allow: []string{"clone3"}},
		"no profile can allow mount":       {Allow: []string{"mount"}},
		"no profile can allow fsopen":      {Allow: []string{"fsopen"}},
		"no profile can allow io_uring_se": {Allow: []string{"io_uring_setup"}},
		"no profile can allow bpf":         {Allow: []string{"bpf"}},
		"no profile can allow keyctl":      {Allow: []string{"keyctl"}},
	} {
		if _, err := Generate(policy, AMD64); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", policy, err, want)
		}
	}
	if _, err := Generate(Policy{}, "riscv64"); err == nil {
		t.Error("an unsupported architecture passed")
	}
}

func TestGenerateShape(t *testing.T) {
	for arch, ociArch := range map[Arch]specs.Arch{AMD64: specs.ArchX86_64, ARM64: specs.ArchAARCH64} {
		filter := mustGenerate(t, loosest(), arch)
		if filter.DefaultAction != specs.ActErrno || *filter.DefaultErrnoRet != 38 || !slices.Equal(filter.Architectures, []specs.Arch{ociArch}) {
			t.Errorf("%s: wrong head: %+v", arch, filter)
		}
		if got := slices.Contains(namesIn(filter), "open"); got != (arch == AMD64) {
			t.Errorf("%s: has open: %t", arch, got)
		}
		for _, rule := range filter.Syscalls {
			if rule.Action != specs.ActAllow {
				t.Errorf("%s: rule with action %s", arch, rule.Action)
			}
			tested := map[uint]bool{}
			for _, arg := range rule.Args {
				if tested[arg.Index] {
					t.Errorf("%s tests argument %d twice, which runsc reads as alternatives", rule.Names, arg.Index)
				}
				tested[arg.Index] = true
			}
		}
	}
}

func TestAmend(t *testing.T) {
	list := strings.Fields
	parent := Policy{Groups: []Group{Exec, LocalSockets, IPSockets}, Allow: list("ptrace"), Deny: list("execveat")}
	for name, c := range map[string]struct{ allow, deny, has, lacks string }{
		"nothing":                            {has: "execve ptrace exit_group", lacks: "execveat read"},
		"allow undoes a deny":                {allow: "execveat", has: "execveat"},
		"a group's allow undoes a deny":      {allow: "@exec", has: "execveat"},
		"deny undoes an allow":               {deny: "ptrace", lacks: "ptrace"},
		"a group's deny undoes an allow":     {deny: "@debugging", lacks: "ptrace"},
		"deny wins":                          {allow: "kcmp", deny: "kcmp", lacks: "kcmp"},
		"a group's deny wins over a name":    {allow: "execve", deny: "@exec", lacks: "execve"},
		"a name's deny wins over a group":    {allow: "@files", deny: "unlink", has: "read", lacks: "unlink"},
		"one socket group leaves the other":  {deny: "@ip-sockets", has: "socket connect socketpair"},
		"both socket groups leave no socket": {allow: "socket", deny: "@ip-sockets @local-sockets", lacks: "socket connect socketpair"},
	} {
		t.Run(name, func(t *testing.T) {
			amended := parent.Amend(list(c.allow), list(c.deny))
			names := namesIn(mustGenerate(t, amended, AMD64))
			for _, name := range list(c.has + " " + c.lacks) {
				if want := slices.Contains(list(c.has), name); slices.Contains(names, name) != want {
					t.Errorf("allows %s: want %t", name, want)
				}
			}
			if diff := cmp.Diff(amended, amended.Amend(nil, nil)); diff != "" {
				t.Errorf("not canonical:\n%s", diff)
			}
		})
	}
	if want := (Policy{Groups: []Group{Exec, LocalSockets, IPSockets}, Allow: list("ptrace"), Deny: list("execveat")}); !cmp.Equal(parent, want) {
		t.Errorf("Amend changed its receiver to %+v", parent)
	}
}

func TestAllowingOneCallOfADeniedGroup(t *testing.T) {
	names := namesIn(mustGenerate(t, Policy{Groups: []Group{Exec}, Deny: []string{"@exec"}}.Amend([]string{"execve"}, nil), AMD64))
	if !slices.Contains(names, "execve") || slices.Contains(names, "execveat") {
		t.Errorf("want execve alone, got %v", names)
	}
}

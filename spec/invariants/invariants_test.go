package invariants

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
)

func mount(destination, kind, source, options string) specs.Mount {
	return specs.Mount{Destination: destination, Type: kind, Source: source, Options: strings.Split(options, ",")}
}

// sound is a spec that meets every invariant under the strict profile.
func sound(t *testing.T) (*specs.Spec, Context) {
	t.Helper()
	profile, err := profiles.DefaultConfig().Profile(profiles.Strict)
	if err != nil {
		t.Fatal(err)
	}
	filter, err := seccomp.Generate(profile.Syscalls, seccomp.AMD64)
	if err != nil {
		t.Fatal(err)
	}
	return &specs.Spec{
		Root: &specs.Root{Path: "rootfs", Readonly: true},
		Process: &specs.Process{
			User: specs.User{UID: 7, GID: 7}, NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{},
			Rlimits: []specs.POSIXRlimit{{Type: "RLIMIT_NPROC", Hard: 100, Soft: 100}, {Type: "RLIMIT_NOFILE", Hard: 1024, Soft: 1024}},
		},
		Mounts: []specs.Mount{
			mount("/tmp", "tmpfs", "tmpfs", "nosuid,nodev,noexec,size=4096"),
			mount("/dev", "tmpfs", "tmpfs", "nosuid,noexec,mode=755"),
			mount("/sys", "sysfs", "sysfs", "nosuid,nodev,ro"),
			mount("/data", "bind", "/bundle/binds/0", "rbind,nosuid,nodev,ro"),
		},
		Hooks: &specs.Hooks{
			Poststart: []specs.Hook{{Path: "/bin/listed"}},
			Poststop:  []specs.Hook{{Path: "/bin/nerdctl", Args: []string{"nerdctl", "internal", "oci-hook", "postStop"}}},
		},
		Annotations: map[string]string{"nerdctl/name": "web"},
		Linux: &specs.Linux{
			Seccomp:    filter,
			Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "network"}, {Type: "ipc"}, {Type: "uts"}, {Type: "mount"}},
			Resources: &specs.LinuxResources{
				Memory: &specs.LinuxMemory{Limit: new(int64(64 << 20)), Swap: new(int64(64 << 20))},
				CPU:    &specs.LinuxCPU{Quota: new(int64(50_000)), Period: new(uint64(100_000))},
				Pids:   &specs.LinuxPids{Limit: new(int64(528))},
			},
		},
	}, Context{Bundle: "/bundle", Profile: profile, AllowedHooks: []string{"/bin/listed"}}
}

func violationsOf(t *testing.T, s *specs.Spec, context Context) []Violation {
	t.Helper()
	return Check(s, context)
}

func TestSoundSpecPasses(t *testing.T) {
	s, context := sound(t)
	if violations := violationsOf(t, s, context); len(violations) > 0 {
		t.Error(violations)
	}
}

func TestEachCheckCanFail(t *testing.T) {
	type edit = func(*specs.Spec)
	option := func(index int, option string) edit {
		return func(s *specs.Spec) { s.Mounts[index].Options = append(s.Mounts[index].Options, option) }
	}
	add := func(m specs.Mount) edit { return func(s *specs.Spec) { s.Mounts = append(s.Mounts, m) } }
	allow := func(name string, args ...specs.LinuxSeccompArg) edit {
		return func(s *specs.Spec) {
			s.Linux.Seccomp.Syscalls = append(s.Linux.Seccomp.Syscalls, specs.LinuxSyscall{Names: []string{name}, Action: specs.ActAllow, Args: args})
		}
	}
	equal := func(index uint, value uint64) specs.LinuxSeccompArg {
		return specs.LinuxSeccompArg{Index: index, Op: specs.OpEqualTo, Value: value}
	}
	asPod := func(s *specs.Spec) { s.Annotations[containerType] = "sandbox" }

	broken := map[string]bool{}
	for _, c := range []struct {
		want string
		edit edit
	}{
		{"readable: the process", func(s *specs.Spec) { s.Process = nil }},
		{"readable: malformed", func(s *specs.Spec) { s.Linux.Namespaces[1].Type = "pid" }},

		{"root-filesystem: the root filesystem is writable", func(s *specs.Spec) { s.Root.Readonly = false }},
		{"outside the bundle", func(s *specs.Spec) { s.Root.Path = "../bundle2" }},
		{"root filesystem has shared", func(s *specs.Spec) { s.Linux.RootfsPropagation = "rshared" }},

		{"user or group 0", func(s *specs.Spec) { s.Process.User.UID = 0 }},
		{"user or group 0", func(s *specs.Spec) { s.Process.User.AdditionalGids = []uint32{5, 0} }},
		{"user or group 4294967295", func(s *specs.Spec) { s.Process.User.GID = math.MaxUint32 }},
		{"no-new-privileges is off", func(s *specs.Spec) { s.Process.NoNewPrivileges = false }},
		{"absent, not empty", func(s *specs.Spec) { s.Process.Capabilities = nil }},
		{"CAP_KILL", func(s *specs.Spec) { s.Process.Capabilities.Ambient = []string{"CAP_KILL"} }},

		{"layers: the system folder /usr/local", add(specs.Mount{Destination: "/usr/local", Type: "bind", Source: "/bundle/bellglass/layers/0", Options: []string{"rbind", "nosuid", "nodev"}})},
		{"runsc would see dev.gvisor.spec.mount.a.share", func(s *specs.Spec) {
			s.Annotations["dev.gvisor.spec.mount.a.source"], s.Annotations["dev.gvisor.spec.mount.a.share"] = "/bundle/bellglass/binds/0", "container"
		}},

		{"there is no filter", func(s *specs.Spec) { s.Linux.Seccomp = nil }},
		{"ENOSYS", func(s *specs.Spec) { s.Linux.Seccomp.DefaultAction = specs.ActAllow }},
		{"ENOSYS", func(s *specs.Spec) { s.Linux.Seccomp.DefaultErrnoRet = nil }},
		{"not an allow rule", func(s *specs.Spec) { s.Linux.Seccomp.Syscalls[0].Action = specs.ActTrace }},
		{"unshare is allowed, which no profile", allow("unshare")},
		{"ptrace is allowed, but not by the profile", allow("ptrace")},
		{"clone may create", allow("clone")},
		{"clone may create", allow("clone", specs.LinuxSeccompArg{Op: specs.OpMaskedEqual, Value: 0x10000000})},
		{"socketpair may open", allow("socketpair")},
		{"socket may open", allow("socket", equal(0, 17))},
		{"socket may open", allow("socket", equal(0, 2), equal(1, 1))},
		{"socket may open", allow("socket", equal(0, 1), equal(1, 1), equal(1, 2))},

		{"host's pid namespace", func(s *specs.Spec) { s.Linux.Namespaces = s.Linux.Namespaces[1:] }},
		{"host's net namespace", func(s *specs.Spec) { s.Linux.Namespaces = slices.Delete(s.Linux.Namespaces, 1, 2) }},
		{"is joined", func(s *specs.Spec) { s.Linux.Namespaces[1].Path = "/bundle/bellglass/network" }}, // with no egress
		{"is joined", func(s *specs.Spec) { s.Linux.Namespaces[1].Path = "/proc/1/ns/net" }},
		{"sysctls", func(s *specs.Spec) { s.Linux.Sysctl = map[string]string{"a": "b"} }},
		{"host devices", func(s *specs.Spec) { s.Linux.Devices = []specs.LinuxDevice{{Path: "/dev/sda", Type: "b"}} }},
		{"device cgroup rules", func(s *specs.Spec) {
			s.Linux.Resources.Devices = []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}
		}},
		{"network devices", func(s *specs.Spec) { s.Linux.NetDevices = map[string]specs.LinuxNetDevice{"eth0": {}} }},

		{"covers the one at", func(s *specs.Spec) { s.Mounts[0].Destination = "/data/tmp" }},
		{"two mounts", add(mount("/tmp/", "tmpfs", "tmpfs", "nosuid,nodev,noexec,size=1"))},
		{"honours setuid", option(3, "suid")},
		{"honours device", option(3, "dev")},
		{"/data is writable and executable", option(3, "rw")},
		{"/data has shared", option(3, "rshared")},
		{"own ID mapping", option(3, "idmap")},
		{"recursive flags", option(3, "rrw")},
		{"covers /proc/sys", func(s *specs.Spec) { s.Mounts[3].Destination = "/proc/sys" }},
		{"straight from the host's", func(s *specs.Spec) { s.Mounts[3].Source = "/bundle/../etc" }},
		{"straight from the host's", add(mount("/x", "tmpfs", "/etc", "bind,nosuid,nodev,ro"))},
		{`the type "overlay"`, add(mount("/x", "overlay", "overlay", "nosuid,nodev,ro"))},
		{"mounts: /sys is writable", func(s *specs.Spec) { s.Mounts[2] = mount("/sys", "sysfs", "sysfs", "nosuid,nodev,noexec") }},

		{"write to /dev", option(1, "mode=1777")},
		{"has no size", option(0, "size=50%")},
		{"more than the profile gives", option(0, "size=1073741824")},
		{"nothing is mounted at /tmp", func(s *specs.Spec) { s.Mounts = s.Mounts[1:] }},
		{"exhaust the memory", option(0, "size=67108864")},

		{"memory limit is absent", func(s *specs.Spec) { s.Linux.Resources.Memory = nil }},
		{"memory limit is absent or over", func(s *specs.Spec) { *s.Linux.Resources.Memory.Limit = 1 << 30 }},
		{"can swap", func(s *specs.Spec) { *s.Linux.Resources.Memory.Swap = -1 }},
		{"exempt", func(s *specs.Spec) { s.Process.OOMScoreAdj = new(-1000) }},
		{"exempt", func(s *specs.Spec) { s.Linux.Resources.Memory.DisableOOMKiller = new(true) }},
		{"CPU limit", func(s *specs.Spec) { *s.Linux.Resources.CPU.Period = 50_000 }},
		{"open files", func(s *specs.Spec) { s.Process.Rlimits[1].Hard++ }},
		{"process limit is absent", func(s *specs.Spec) { s.Process.Rlimits = s.Process.Rlimits[1:] }},
		{"too near", func(s *specs.Spec) { *s.Linux.Resources.Pids.Limit = 100 }},

		{"hook /bin/sh", func(s *specs.Spec) { s.Hooks.CreateRuntime = []specs.Hook{{Path: "/bin/sh"}} }},
		{"hook /bin/nerdctl", asPod},
		{"would see dev.gvisor.flag.network", func(s *specs.Spec) { s.Annotations["dev.gvisor.flag.network"] = "host" }},
		{"would see nerdctl/name", asPod},
	} {
		s, context := sound(t)
		c.edit(s)
		violations := violationsOf(t, s, context)
		if i := slices.IndexFunc(violations, func(v Violation) bool { return strings.Contains(v.String(), c.want) }); i >= 0 {
			broken[violations[i].Invariant] = true
		} else {
			t.Errorf("want a violation with %q, got %v", c.want, violations)
		}
	}
	for _, invariant := range invariants {
		if !broken[invariant.name] {
			t.Errorf("no case breaks %s", invariant.name)
		}
	}
}

func TestRawSocketsAreCaughtWhereIPIsAllowed(t *testing.T) {
	// In the generated filter, the last two rules are for UDP and for netlink.
	for name, c := range map[string]struct {
		fromEnd int
		arg     specs.LinuxSeccompArg
	}{
		"raw IP":    {2, specs.LinuxSeccompArg{Index: 1, Op: specs.OpEqualTo, Value: 3}},
		"netfilter": {1, specs.LinuxSeccompArg{Index: 2, Op: specs.OpEqualTo, Value: 12}},
	} {
		s, context := sound(t)
		context.Profile.Syscalls = seccomp.Policy{Groups: []seccomp.Group{seccomp.IPSockets}}
		filter, err := seccomp.Generate(context.Profile.Syscalls, seccomp.AMD64)
		if s.Linux.Seccomp = filter; err != nil || len(violationsOf(t, s, context)) > 0 {
			t.Fatal(err, violationsOf(t, s, context))
		}
		filter.Syscalls[len(filter.Syscalls)-c.fromEnd].Args[1] = c.arg
		if len(violationsOf(t, s, context)) != 1 {
			t.Errorf("%s: got %v", name, violationsOf(t, s, context))
		}
	}
}

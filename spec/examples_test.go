package spec_test

import (
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/spec"
)

// outcome is what a rule does with an example. A spec that it leaves alone
// passes the rule; one that it rewrites or refuses fails it.
type outcome int

const (
	leftAlone outcome = iota
	rewritten
	refused
)

// example is an engine's default spec with one thing changed.
type example struct {
	outcome outcome
	// says is a part of the rule's message. For leftAlone, it is the message
	// that must not come.
	says string
	from engine
	edit func(*container)
}

func unchanged(*container) {}

func hook(path string, args ...string) []specs.Hook {
	return []specs.Hook{{Path: path, Args: append([]string{path}, args...)}}
}

func writableSys(c *container) {
	i := slices.IndexFunc(c.Spec.Mounts, func(m specs.Mount) bool { return m.Type == "sysfs" })
	c.Spec.Mounts[i].Options = []string{"nosuid", "ro", "rw"}
}

func subPathOf(c *container, volume, origin string) string {
	point := c.host.dir(podDir+"/volume-subpaths/"+volume+"/app/0", 1000)
	c.host.boundFrom[point] = origin + "/sub"
	return point
}

var examples = map[wire.Rule][]example{
	wire.RuleEgress: egressExamples,
	wire.RuleWritable: {
		{leftAlone, "is writable", ctr, func(c *container) { c.Spec.Root.Readonly = true }},
		{rewritten, "/app is writable (the working folder)", member, func(c *container) { c.Spec.Process.Cwd = "/app" }},
		{rewritten, "$GOPATH (named by GOPATH) stays read-only: it is a system folder", ctr, func(c *container) { c.setenv("GOPATH=/usr/lib/go") }},
		{refused, "/etc/app cannot be writable", ctr, func(c *container) { c.Profile.Scratch.Writable = []string{"/etc/app"} }},
		{refused, "declares 65 volumes", ctr, func(c *container) { c.annotate(wire.AnnotationVolumes, strings.Repeat("/v,", 65)) }},
	},
	wire.RuleUnknownField: {
		{leftAlone, "sysctl", ctr, unchanged},
		{rewritten, "dropped linux.sysctl", nerdctl, unchanged},
		{rewritten, "dropped process.apparmorProfile", member, unchanged},
		{refused, "windows section", ctr, func(c *container) { c.Spec.Windows = &specs.Windows{} }},
		{refused, "no linux section", ctr, func(c *container) { c.Spec.Linux = nil }},
		{refused, "no linux section", ctr, func(c *container) { c.Spec = nil }},
	},
	wire.RuleAnnotations: {
		{leftAlone, "dropped", nerdctl, unchanged},
		{rewritten, "dropped 1 ", ctr, func(c *container) { c.annotate("io.kubernetes.cri-o.SandboxID", "other") }},
		{refused, "io.bellglass.profil is unknown", ctr, func(c *container) { c.annotate("io.bellglass.profil", "strict") }},
		{leftAlone, "dropped", ctr, func(c *container) { c.annotate(wire.AnnotationTrace, "call-17") }},
		{refused, "holds no trace ID", ctr, func(c *container) { c.annotate(wire.AnnotationTrace, "a\nb") }},
		{refused, "is unknown", pause, func(c *container) { c.annotate("IO.Bellglass.Profile", "strict") }},
	},
	wire.RuleProfile: {
		{leftAlone, "profile", member, func(c *container) { c.annotate(wire.AnnotationProfile, " Default") }},
		{refused, "its pod runs under", member, func(c *container) { c.annotate(wire.AnnotationProfile, "strict") }},
	},
	wire.RuleRunsc: {
		{leftAlone, "runsc", member, unchanged},
		{refused, "would steer runsc", pause, func(c *container) { c.annotate("dev.gvisor.internal.seccomp.app", "RuntimeDefault") }},
		{refused, "disagree", pause, func(c *container) { c.ID = "another" }},
		{refused, "disagree", ctr, func(c *container) { c.annotate("io.kubernetes.cri.container-type", "container") }},
	},
	wire.RulePrivileged: {
		{leftAlone, "privileged", nerdctl, func(c *container) { c.annotate("nerdctl/privileged", "false") }},
		{refused, "drop --privileged", ctr, writableSys},
		{refused, "securityContext.privileged", pause, writableSys},
		{refused, "privileged", nerdctl, func(c *container) { c.annotate("nerdctl/privileged", "true") }},
	},
	wire.RuleDevices: {
		{leftAlone, "device", ctr, func(c *container) { c.Spec.Linux.Resources = nil }},
		{rewritten, "device cgroup rules", ctr, unchanged},
		{refused, "/dev/sda", member, func(c *container) { c.Spec.Linux.Devices = []specs.LinuxDevice{{Path: "/dev/sda"}} }},
		{refused, "all host devices", member, func(c *container) { c.Spec.Linux.Resources.Devices[0].Allow = true }},
	},
	wire.RuleHostNamespace: {
		{leftAlone, "namespace", member, func(c *container) { c.joinNamespace("pid", "/proc/4242/ns/pid") }},
		{leftAlone, "namespace", ctr, func(c *container) { c.dropNamespace("uts"); c.joinNamespace("mount", "/proc/1/ns/mnt") }},
		{refused, "drop --net", nerdctl, func(c *container) { c.dropNamespace("network") }},
		{refused, "hostNetwork", pause, func(c *container) { c.dropNamespace("network") }},
		{refused, "hostPID", pause, func(c *container) { c.dropNamespace("pid") }},
		{refused, "hostIPC", pause, func(c *container) { c.dropNamespace("ipc") }},
		{refused, "joining the network", ctr, func(c *container) { c.joinNamespace("network", "/proc/1/ns/net") }},
		{refused, "joining the PID", member, func(c *container) { c.joinNamespace("pid", "/proc/1/ns/pid") }},
		{refused, "hostUsers", pause, func(c *container) { c.joinNamespace("user", "") }},
	},
	wire.RuleHooks: {
		{leftAlone, "hook", nerdctl, unchanged},
		{leftAlone, "hook", member, func(c *container) {
			c.Config.AllowedHooks, c.Spec.Hooks = []string{"/opt/hook"}, &specs.Hooks{Poststart: hook("/opt/hook")}
		}},
		{refused, "poststart hook /bin/sh", ctr, func(c *container) { c.Spec.Hooks = &specs.Hooks{Poststart: hook("/bin/sh")} }},
		{refused, "would run on the host", nerdctl, func(c *container) { c.Spec.Hooks.Poststop = hook("/bin/nerdctl", "run", "--privileged") }},
		{refused, "would run on the host", nerdctl, func(c *container) { c.Spec.Hooks.Poststop[0].Path = "/bin/sh" }},
		{refused, "would run on the host", member, func(c *container) {
			c.annotate("nerdctl/state-dir", nerdctlStore+"/containers/default/web")
			c.Spec.Hooks = &specs.Hooks{Poststop: hook("/bin/nerdctl", "internal", "oci-hook", "postStop")}
		}},
	},
	wire.RuleNetwork: {
		{leftAlone, "bridge", nerdctl, func(c *container) { c.annotate("nerdctl/networks", `["none"]`) }},
		{rewritten, "bridge became none", nerdctl, unchanged},
		{refused, "the network backend", nerdctl, func(c *container) { c.annotate("nerdctl/networks", `["bridge","backend"]`) }},
		{refused, "-p asks for port 80", nerdctl, func(c *container) { c.annotate("nerdctl/ports", `[{"HostPort":80,"ContainerPort":80}]`) }},
		{refused, "-p asks for port 80", nerdctl, func(c *container) {
			c.host.file(c.Spec.Annotations["nerdctl/state-dir"]+"/network-config.json", `{"portMappings":[{"HostPort":80,"ContainerPort":80}]}`)
		}},
		{refused, "cannot tell", nerdctl, func(c *container) { c.host.file(c.Spec.Annotations["nerdctl/state-dir"]+"/network-config.json", "{") }},
		{refused, "network devices", ctr, func(c *container) { c.Spec.Linux.NetDevices = map[string]specs.LinuxNetDevice{"eth0": {}} }},
		{refused, "hostname", ctr, func(c *container) { c.Spec.Hostname = "a\n10.0.0.1 b" }},
	},
	wire.RuleRootFilesystem: {
		{leftAlone, "read-only", pause, unchanged},
		{rewritten, "became read-only", ctr, unchanged},
		{refused, "no root filesystem", ctr, func(c *container) { c.Spec.Root = nil }},
		{refused, "cannot read the root", ctr, func(c *container) { c.Spec.Root.Path = "/gone" }},
		{refused, "/srv/file", ctr, func(c *container) { c.allow("/srv", false); c.Spec.Root.Path = c.host.file("/srv/file", "") }},
		{refused, "/tmp is a link", ctr, func(c *container) { c.host.imageLinks["/tmp"] = "/usr" }},
	},
	wire.RuleUser: {
		{leftAlone, "became", ctr, func(c *container) { c.Spec.Process.User = specs.User{UID: 1000, GID: 1000} }},
		{rewritten, "uid 0 became 1001", ctr, unchanged},
		{rewritten, "gid 0 became 1001", ctr, func(c *container) { c.Spec.Process.User = specs.User{UID: 1000} }},
		{refused, "4294967295", ctr, func(c *container) { c.Spec.Process.User.UID = math.MaxUint32 }},
		{refused, "outside the range", nerdctl, func(c *container) { c.host.rootless, c.Spec.Process.User.UID = true, 70000 }},
	},
	wire.RuleCapabilities: {
		{leftAlone, "", ctr, func(c *container) { c.Spec.Process.Capabilities = nil }},
		{rewritten, "dropped all 14", ctr, unchanged},
		{rewritten, "no-new-privileges", nerdctl, unchanged},
	},
	wire.RuleSeccomp: {
		{leftAlone, "not applied", nerdctl, unchanged},
		{rewritten, "installed", ctr, unchanged},
		{rewritten, "never allows: mkdirat", ctr, func(c *container) {
			c.Spec.Linux.Seccomp = &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{{Names: []string{"mkdirat"}, Action: specs.ActErrno}}}
		}},
		{rewritten, "not applied", ctr, func(c *container) {
			c.Spec.Linux.Seccomp = &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{
				{Names: []string{"write"}, Action: specs.ActErrno, Args: []specs.LinuxSeccompArg{{Op: specs.OpEqualTo, Value: 2}}},
			}}
		}},
		{refused, "no profile can allow mount", ctr, func(c *container) { c.Profile.Syscalls = seccomp.Policy{Allow: []string{"mount"}} }},
	},
	wire.RuleLimits: {
		{leftAlone, "memory", ctr, func(c *container) { c.Spec.Linux.Resources.Memory = &specs.LinuxMemory{Limit: new(int64(8192 * mib))} }},
		{rewritten, "limited memory to 2GiB", ctr, unchanged},
		{rewritten, "oomScoreAdj", ctr, func(c *container) { c.Spec.Process.OOMScoreAdj = new(-1000) }},
		{rewritten, "processes to 96, to fit", pause, func(c *container) { c.host.pidsCeiling = 512 }},
		{refused, "podPidsLimit", pause, func(c *container) { c.host.pidsCeiling = 100 }},
		{refused, "too small", ctr, func(c *container) { c.Spec.Linux.Resources.Memory = &specs.LinuxMemory{Limit: new(int64(mib))} }},
		{refused, "not a number", pause, func(c *container) { c.annotate("io.kubernetes.cri.sandbox-memory", "lots") }},
		{refused, "RLIMIT_FUN", ctr, func(c *container) { c.Spec.Process.Rlimits[0].Type = "RLIMIT_FUN" }},
		{refused, "not a time above zero", ctr, func(c *container) { c.setenv("BELLGLASS_TIMEOUT=0") }},
	},
	wire.RuleMounts: {
		{leftAlone, "/mnt", member, func(c *container) { c.bind(c.host.tmpfs(podVolume("empty-dir", "work"))) }},
		{leftAlone, "/mnt", member, func(c *container) { c.bind(subPathOf(c, "cfg", c.host.dir(podVolume("configmap", "cfg"), 0))) }},
		{leftAlone, "token", member, func(c *container) { c.Profile.Mounts.KeepTokens = true }},
		{rewritten, "dropped the service-account token", member, unchanged},
		{rewritten, "dropped the service-account token", member, func(c *container) {
			c.bind(subPathOf(c, "kube-api-access-x7k2p", podVolume("projected", "kube-api-access-x7k2p")))
		}},
		{rewritten, "emptyDir work became a tmpfs", pause, func(c *container) { c.host.dir(podVolume("empty-dir", "work"), 0) }},
		{refused, "unbounded", member, func(c *container) { c.bind(c.host.dir(podVolume("empty-dir", "work"), 0)) }},
		{refused, "projected volume", member, func(c *container) { c.bind(c.host.tmpfs(podVolume("projected", "mine"))) }},
		{refused, "does not know", member, func(c *container) { c.bind(c.host.dir(podVolume("git-repo", "src"), 0)) }},
		{refused, "Bidirectional", member, func(c *container) { c.bind(c.host.tmpfs(podVolume("empty-dir", "work")), "rshared") }},
		{refused, "shared mount propagation", ctr, func(c *container) { c.Spec.Linux.RootfsPropagation = "shared" }},
		{refused, "own ID mapping", ctr, func(c *container) { c.mount("/mnt", "tmpfs", "tmpfs", "idmap") }},
		{refused, "the type overlay", ctr, func(c *container) { c.mount("/mnt", "overlay", "overlay") }},
		{refused, "the type proc", ctr, func(c *container) { c.mount("/mnt", "proc", "proc") }},
		{refused, "mounted at /", ctr, func(c *container) { c.mount("/mnt/..", "tmpfs", "tmpfs") }},
		{refused, "links lead from /mnt/sys", ctr, func(c *container) { c.host.imageLinks["/mnt"] = "/proc"; c.mount("/mnt/sys", "tmpfs", "tmpfs") }},
		{refused, "links lead from /home/sandbox", ctr, func(c *container) { c.host.imageLinks["/home/sandbox"] = "/" }},
		{refused, "more than one mount", ctr, func(c *container) { c.mount("/run/a", "tmpfs", "tmpfs"); c.mount("/var/run/a", "tmpfs", "tmpfs") }},
		{refused, "cannot read the source", ctr, func(c *container) { c.allow(c.host.dir("/srv", 0), true); c.bind("/srv/gone") }},
		{refused, "the limit is", ctr, func(c *container) { c.Spec.Mounts = slices.Repeat(c.Spec.Mounts, 100) }},
	},
	wire.RuleHostMount: {
		{rewritten, "no setuid", ctr, func(c *container) { c.allow("/srv", true); c.bind(c.host.dir("/srv/src", 1000)) }},
		{leftAlone, "", ctr, func(c *container) {
			c.host.links["/srv"] = "/data"
			c.allow("/srv", false)
			c.bind(c.host.dir("/data/a", 0), "ro")
		}},
		{rewritten, "no second writer", member, func(c *container) { c.allow(c.host.dir("/srv", 0), true); c.bind(subPathOf(c, "host", "/srv")) }},
		{refused, "/etc is not under", ctr, func(c *container) { c.bind(c.host.dir("/etc", 0), "ro") }},
		{refused, "/etc is not under", ctr, func(c *container) { c.mount("/mnt", "tmpfs", c.host.dir("/etc", 0), "bind") }},
		{refused, "/srv2 is not under", ctr, func(c *container) { c.allow(c.host.dir("/srv", 0), true); c.bind(c.host.dir("/srv2", 1000)) }},
		{refused, "which leads to /etc", ctr, func(c *container) {
			c.host.links["/srv/out"] = c.host.dir("/etc", 0)
			c.allow(c.host.dir("/srv", 0), true)
			c.bind("/srv/out", "ro")
		}},
		{refused, "allowed read-only", ctr, func(c *container) { c.allow("/srv", false); c.bind(c.host.dir("/srv", 1000), "ro", "rw") }},
		{refused, "read-only", ctr, func(c *container) {
			c.allow("/srv", true)
			c.allow("/srv/keys", false)
			c.bind(c.host.dir("/srv/keys", 1000))
		}},
		{refused, "/srv/keys", ctr, func(c *container) {
			c.allow("/srv", true)
			c.allow(c.host.dir("/srv/keys", 1000), false)
			c.bind(c.host.dir("/srv", 1000))
		}},
		{refused, "owned by root", ctr, func(c *container) { c.allow("/srv", true); c.bind(c.host.dir("/srv", 0)) }},
		{refused, "is not yours", ctr, func(c *container) { c.host.rootless = true; c.allow("/srv", true); c.bind(c.host.dir("/srv", 65534)) }},
		{refused, "is a socket", ctr, func(c *container) {
			c.allow("/run", true)
			c.bind(c.host.add("/run/containerd.sock", spec.HostFile{Mode: fs.ModeSocket}), "ro")
		}},
		{refused, "root filesystem / is not under", ctr, func(c *container) { c.Spec.Root.Path = c.host.dir("/", 0) }},
		{refused, "leads through the link /srv/work/out", ctr, func(c *container) {
			c.allow(c.host.dir("/srv/work", 1000), true)
			c.allow("/srv/work/out", true)
			c.host.links["/srv/work/out"] = "/"
			c.bind(c.host.dir("/home/other", 1001))
		}},
		{refused, "leads through the link /home/me/next", ctr, func(c *container) {
			c.host.dir("/home/me", 1000)
			c.host.links["/roots"], c.host.links["/home/me/next"] = "/home/me/next", "/etc"
			c.allow("/roots", false)
			c.bind(c.host.dir("/etc", 0), "ro")
		}},
		// The folder looks like root's, but a sandbox may have just swapped it in.
		{refused, "leads through the link /srv/work/a/b", ctr, func(c *container) {
			c.allow(c.host.dir("/srv/work", 1000), true)
			c.allow(c.host.dir("/srv/work/a", 0)+"/b", true)
			c.host.links["/srv/work/a/b"] = "/"
			c.bind(c.host.dir("/home/other", 1001))
		}},
		{leftAlone, "allowed folder", ctr, func(c *container) {
			c.host.add("/shared", spec.HostFile{Mode: fs.ModeDir | fs.ModeSticky | 0o777})
			c.allow(c.host.dir("/shared/roots", 0)+"/link", true)
			c.host.links["/shared/roots/link"] = "/data"
			c.bind(c.host.dir("/data", 1000))
		}},
		{refused, "leads through the link /shared/link", ctr, func(c *container) {
			c.host.add("/shared", spec.HostFile{Mode: fs.ModeDir | fs.ModeSticky | 0o777})
			c.allow("/shared/link", true)
			c.host.links["/shared/link"] = "/data"
			c.bind(c.host.dir("/data", 1000))
		}},
		{leftAlone, "allowed folder", ctr, func(c *container) {
			c.host.links["/roots"] = "/data"
			c.allow("/roots", true)
			c.bind(c.host.dir("/data", 1000))
		}},
		{refused, "holds /srv/not-yet", ctr, func(c *container) {
			c.allow("/srv/not-yet", false)
			c.allow("/srv", true)
			c.bind(c.host.dir("/srv", 1000))
		}},
		{refused, "holds /srv/sub/frozen", member, func(c *container) {
			c.allow(c.host.dir("/srv", 0), true)
			c.allow(c.host.dir("/srv/sub/frozen", 0), false)
			c.bind(subPathOf(c, "host", "/srv"))
		}},
		{refused, "subPath of a host path", member, func(c *container) { c.bind(subPathOf(c, "host", "/etc")) }},
		{refused, "subPath of a host path", member, func(c *container) { c.host.dir(podVolume("nfs", "twin"), 0); c.bind(subPathOf(c, "twin", "/etc")) }},
		{refused, "not under", member, func(c *container) {
			c.bind(c.host.tmpfs("/var/lib/kubelet/pods/other/volumes/kubernetes.io~secret/key"))
		}},
		{refused, "not under", member, func(c *container) { c.bind(c.host.tmpfs("/elsewhere" + podVolume("empty-dir", "work"))) }},
		{refused, "not under", member, func(c *container) {
			c.annotate("nerdctl/state-dir", nerdctlStore+"/containers/default/web")
			c.bind(c.host.dir(nerdctlStore+"/volumes/default/data/_data", 0))
		}},
		{refused, "not under", nerdctl, func(c *container) { c.bind(c.host.dir(nerdctlStore+"/volumes/other/data/_data", 0)) }},
	},
	wire.RuleCommands: {
		{leftAlone, "", ctr, func(c *container) {
			c.allowCommands(profiles.Command{Path: "sh"})
			c.Spec.Process.Args = []string{"sh"}
		}},
		{leftAlone, "", pause, func(c *container) { c.allowCommands() }},
		{refused, "does not allow the program sh", ctr, func(c *container) { c.allowCommands(); c.Spec.Process.Args = []string{"sh"} }},
	},
	wire.RuleProcess: {
		{leftAlone, "the limit is", ctr, func(c *container) { c.Spec.Process.Args = []string{"echo", strings.Repeat("a", 1<<20)} }},
		{refused, "the limit is 2MiB", ctr, func(c *container) { c.Spec.Process.Args = make([]string, 1<<18) }},
		{leftAlone, "", ctr, unchanged},
		{refused, "no command", ctr, func(c *container) { c.Spec.Process.Args = nil }},
		{refused, "no process", ctr, func(c *container) { c.Spec.Process = nil }},
	},
}

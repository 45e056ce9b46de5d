//go:build cgo

package spec_test

import (
	"flag"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/spec/invariants"
	"github.com/bellglass/bellglass/test/assert"
)

// TestHardenRefusesOrMeetsEveryInvariant is seeded. To search further:
//
//	go test ./spec -run Invariant -rapid.seed=0 -rapid.checks=100000
func TestHardenRefusesOrMeetsEveryInvariant(t *testing.T) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "1500", "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		assert.NoError(t, flag.Set(name, value))
	}
	var passed, total int
	rapid.Check(t, func(t *rapid.T) {
		c := drawContainer(t)
		total++
		if result, _ := c.harden(t); result != nil {
			passed++
			checkBinds(t, c, result)
			checkWritable(t, c, result)
			checkExec(t, c, result)
		}
	})
	t.Logf("%d of %d specs were hardened", passed, total)
	if passed < total/5 || passed > total*4/5 {
		t.Errorf("%d of %d specs were hardened: one side of the property is hardly tested", passed, total)
	}
}

// forbidden marks what on the fake host must never be mounted, and readOnly
// what must never be written.
const forbidden, readOnly = "secret", "/srv/ro"

// checkBinds covers what the spec no longer shows: where each bind comes from.
func checkBinds(t *rapid.T, c *container, r *spec.Result) {
	inPod := r.Role != spec.Standalone
	for _, b := range r.Binds {
		source := b.Source.Path
		switch {
		case strings.Contains(source+c.host.boundFrom[source], forbidden), source == "/", b.Source.Mode&fs.ModeSocket != 0:
			t.Errorf("%s is mounted", source)
		case inPod && under(nerdctlStore, source), !inPod && under(podDir, source):
			t.Errorf("%s belongs to another engine", source)
		case strings.Contains(source, "~projected") && !c.Profile.Mounts.KeepTokens:
			t.Errorf("the token in %s is mounted", source)
		case b.Writable && under(readOnly, source):
			t.Errorf("%s is writable", source)
		case b.Writable && b.Access == spec.MapOwner && b.Source.UID == 0:
			t.Errorf("%s is written as root", source)
		case (b.Access == spec.ChownTree || b.Access == spec.ChownTop) && under("/srv", source):
			t.Errorf("the host's %s changes owner", source)
		}
	}
}

func namesFolder(c *container, variable, dir string) bool {
	return slices.ContainsFunc(c.Spec.Process.Env, func(entry string) bool {
		list, ok := strings.CutPrefix(entry, variable+"=")
		return ok && slices.ContainsFunc(strings.Split(list, ":"), func(value string) bool { return follow(c.host.imageLinks, value) == dir })
	})
}

// checkWritable holds the spec to what the changes tell its user.
func checkWritable(t *rapid.T, c *container, r *spec.Result) {
	says := func(dir, text string) bool {
		return slices.ContainsFunc(r.Changes, func(change wire.Change) bool {
			if name, rest, _ := strings.Cut(change.Detail, " "); name[0] == '$' {
				return strings.HasPrefix(" "+rest, text) && namesFolder(c, name[1:], dir)
			}
			return strings.HasPrefix(change.Detail, safetext.Line(dir+text))
		})
	}
	for _, m := range r.Spec.Mounts {
		switch {
		case !slices.Contains(m.Options, "rw"):
		case slices.Contains(layerPaths(r), m.Destination):
			expect(t, m.Destination+" is listed as writable", says(m.Destination, " is writable"), true)
			for _, system := range words("/etc /usr/bin /usr/lib /bin /lib") {
				if system = follow(c.host.imageLinks, system); under(m.Destination, system) || under(system, m.Destination) {
					t.Errorf("the layer %s makes %s writable", m.Destination, system)
				}
			}
		case m.Type == "tmpfs" || m.Source == r.TmpDir:
			expect(t, m.Destination+" is listed as scratch", says(m.Destination, " is scratch") || says(m.Destination, " has "), true)
		case !bindAt(t, r, m.Destination).Writable:
			t.Errorf("%s is writable in the spec alone", m.Destination)
		}
	}
	for _, layer := range r.Layers.Folders {
		if (c.Spec.Root.Readonly || !c.Profile.Scratch.Exec) && !layer.Fresh {
			t.Errorf("the image's %s is writable, where none of it may be", layer.Path)
		}
	}
}

// checkExec puts a hardened exec in the place of the container's process.
func checkExec(t *rapid.T, c *container, r *spec.Result) {
	asked := &specs.Process{Args: []string{"sh"}}
	for range 3 {
		editProcess(t, asked)
	}
	exec, err := r.HardenExec(asked)
	if err != nil {
		_ = asRefusal(t, err)
		return
	}
	expect(t, "an exec's own rlimits", exec.Process.Rlimits, nil)
	s := *r.Spec
	s.Process, exec.Process.Rlimits = exec.Process, r.Spec.Process.Rlimits
	violations := invariants.Check(&s, invariants.Context{Bundle: c.Bundle, Profile: c.Profile, AllowedHooks: c.Config.AllowedHooks})
	expect(t, "exec", violations, nil)
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func some[T any](t *rapid.T, label string, choices ...T) []T {
	return rapid.SliceOfN(rapid.SampledFrom(choices), 0, 4).Draw(t, label)
}

func words(text string) []string { return strings.Split(text, " ") }

func drawNumber(t *rapid.T) int64 {
	return rapid.OneOf(rapid.SampledFrom([]int64{0, -1, 1, 1000, 32 * mib, 40 * mib, 1 << 40, math.MaxInt64, math.MinInt64}), rapid.Int64()).Draw(t, "number")
}

func drawPlace(t *rapid.T) string {
	return pick(t, "place", words("/mnt /mnt/a mnt/b /opt /tmp /tmp/ /tmp/a /usr /etc /etc/passwd /etc/hosts /home /home/sandbox "+
		"/var/tmp /var/run/a /run /dev/shm /dev/null /dev /dev/pts/0 /proc/sys /sys /sys/fs/cgroup / /mnt/../proc /a\nb /a,b")...)
}

// drawContainer starts from an engine's spec and changes a few things: a spec
// drawn from nothing would nearly always be refused.
func drawContainer(t *rapid.T) *container {
	c := newContainer(t, pick(t, "engine", engines...), pick(t, "profile", profiles.BuiltinNames()...))
	c.Profile.Mounts.KeepTokens = rapid.Bool().Draw(t, "keep tokens")
	c.Config.AllowedHooks = []string{"/opt/hook"}
	c.host.rootless = pick(t, "rootless", false, false, true)
	c.host.pidsCeiling = pick[int64](t, "pids.max", 0, 0, 0, 4096, 132, 131)
	c.allow("/srv/rw", true)
	c.allow(readOnly, false)
	for range rapid.IntRange(1, 5).Draw(t, "edits") {
		edits[pick(t, "edit", slices.Sorted(maps.Keys(edits))...)](t, c)
	}
	return c
}

var edits = map[string]func(*rapid.T, *container){
	"bind": func(t *rapid.T, c *container) {
		c.mount(drawPlace(t), pick(t, "type", "bind", "none", "tmpfs"), drawSource(t, c), append(drawOptions(t), "rbind")...)
	},
	"bind at a free place": func(t *rapid.T, c *container) { c.bind(drawSource(t, c), some(t, "options", "ro", "rw", "suid")...) },
	"mount": func(t *rapid.T, c *container) {
		c.mount(drawPlace(t), pick(t, "type", "tmpfs", "tmpfs", "tmpfs", "proc", "sysfs", "cgroup2", "erofs", ""), "x", drawOptions(t)...)
	},
	"mount options": func(t *rapid.T, c *container) {
		m := &c.Spec.Mounts[rapid.IntRange(0, len(c.Spec.Mounts)-1).Draw(t, "mount")]
		m.Options = append(m.Options, drawOptions(t)...)
	},
	"image link": func(t *rapid.T, c *container) {
		link := pick(t, "link", words("/mnt /home /home/sandbox /var/tmp /etc /etc/passwd /etc/hosts /dev/shm /tmp")...)
		c.host.imageLinks[link] = follow(nil, drawPlace(t))
	},
	"writable folder": func(t *rapid.T, c *container) {
		place := pick(t, "folder", words("/ /usr /usr/local /usr/lib/x /usr/bin/../../etc /bin /app /app/x /opt /mnt /var /tmp/a /dev/shm/a /proc/1")...)
		c.host.image["/app/main"], c.host.image["/tmp/left"] = "", ""
		c.host.imageLinks[pick(t, "link", "/unused", "/app", "/opt", "/bin", "/lib", "/root", "/run")] = pick(t, "target", "/", "/usr/bin", "/etc", "/mnt/lib")
		switch way := pick(t, "way", "cwd", "volume", "HOME", "GOPATH", "VIRTUAL_ENV"); way {
		case "cwd":
			c.Spec.Process.Cwd = place
		case "volume":
			c.annotate(wire.AnnotationVolumes, place)
		default:
			c.setenv(way + "=" + place)
		}
		c.Spec.Root.Readonly = pick(t, "read-only", false, false, true)
	},
	"disk": func(t *rapid.T, c *container) {
		c.Profile.Scratch.Disk, c.host.oldKernel = 10*units.GiB, rapid.Bool().Draw(t, "old kernel")
	},
	"root": func(t *rapid.T, c *container) {
		c.Spec.Root.Path = pick(t, "root", "", "./rootfs/", "..", drawSource(t, c))
		c.Spec.Linux.RootfsPropagation = pick(t, "propagation", "", "rslave", "rshared", "nonsense")
	},
	"process": func(t *rapid.T, c *container) { editProcess(t, c.Spec.Process) },
	"resources": func(t *rapid.T, c *container) {
		c.Spec.Linux.Resources = &specs.LinuxResources{
			Memory: &specs.LinuxMemory{Limit: new(drawNumber(t)), Swap: new(drawNumber(t))},
			CPU:    &specs.LinuxCPU{Quota: new(drawNumber(t)), Period: new(uint64(drawNumber(t)))},
			Pids:   &specs.LinuxPids{Limit: new(drawNumber(t))},
		}
	},
	"namespace": func(t *rapid.T, c *container) {
		kind := pick[specs.LinuxNamespaceType](t, "kind", "uts", "mount", "cgroup", "time", "pid", "ipc", "network", "user")
		if rapid.Bool().Draw(t, "drop") {
			c.dropNamespace(kind)
		}
		for _, at := range some(t, "paths", "", "/proc/1/ns/"+string(kind), "/proc/4242/ns/"+string(kind)) {
			c.Spec.Linux.Namespaces = append(c.Spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind, Path: at})
		}
	},
	"annotation": func(t *rapid.T, c *container) {
		c.annotate(pick(t, "key", words("other nerdctl/state-dir nerdctl/networks nerdctl/extraHosts io.bellglass.profile dev.gvisor.flag.network "+
			"io.kubernetes.cri-o.SandboxID io.kubernetes.cri.container-type io.kubernetes.cri.sandbox-id "+
			"io.kubernetes.cri.sandbox-uid io.kubernetes.cri.sandbox-memory io.kubernetes.cri.sandbox-cpu-period")...),
			pick(t, "value", "", "sandbox", "container", "..", "-1", "9223372036854775807", `["host"]`, "\x1b\n", nerdctlStore+"/containers/default/web"))
	},
	"hook": func(t *rapid.T, c *container) {
		hooks := hook(pick(t, "program", "/opt/hook", "/bin/nerdctl", "/bin/sh"), words(pick(t, "args", "internal oci-hook postStop", "run x"))...)
		c.Spec.Hooks = pick(t, "stage", &specs.Hooks{Poststop: hooks}, &specs.Hooks{StartContainer: hooks})
	},
	"seccomp": func(t *rapid.T, c *container) {
		action := func() specs.LinuxSeccompAction {
			return pick(t, "action", specs.ActAllow, specs.ActErrno, specs.ActLog, specs.ActNotify, "")
		}
		c.Spec.Linux.Seccomp = &specs.LinuxSeccomp{DefaultAction: action(), Syscalls: []specs.LinuxSyscall{{
			Action: action(), Names: some(t, "names", "clone", "socket", "unshare", "ptrace", "read"),
			Args: some(t, "args", specs.LinuxSeccompArg{Op: specs.OpEqualTo, Value: 17}, specs.LinuxSeccompArg{Index: 9}),
		}}}
	},
	"field": func(t *rapid.T, c *container) {
		fill(fieldAt(c.Spec, pick(t, "field", slices.Concat(droppedFields, refusedFields, words("linux.resources.devices hooks"))...)))
	},
}

func drawOptions(t *rapid.T) []string {
	return some(t, "options", words("ro rw suid dev exec noexec rro rrw rsuid rslave size=1 size=0 size=99% size=999t size=1m,size=9g mode=7777 uid=0 remount bind rshared idmap")...)
}

func drawSource(t *rapid.T, c *container) string {
	h := c.host
	h.links["/srv/rw/out"], h.links["/srv/rw/over"] = h.dir("/etc/"+forbidden, 1000), h.dir(readOnly, 1000)
	return pick(t, "source",
		h.dir("/srv/rw/mine", 1000), h.dir("/srv/rw/roots", 0), readOnly, "/srv/rw/over", "/srv/rw/out", "/srv/rw/../../etc/"+forbidden,
		h.dir("/srv/rw-"+forbidden, 1000), h.add("/srv/rw/socket", spec.HostFile{Mode: fs.ModeSocket, UID: 1000}), "/", "/gone", "../../../../srv/ro",
		h.dir(nerdctlStore+"/volumes/default/v/_data", 0), h.dir(nerdctlStore+"/volumes/"+forbidden+"/v/_data", 0),
		h.tmpfs(podVolume("empty-dir", "memory")), h.dir(podVolume("empty-dir", "disk"), 0), h.dir(podVolume("configmap", "cfg"), 0),
		h.tmpfs(podVolume("projected", "mine")), h.dir(podVolume("csi", "pv/mount"), 0), subPathOf(c, "cfg", "/etc/"+forbidden),
		h.dir("/var/lib/kubelet/pods/"+forbidden+"/volumes/kubernetes.io~configmap/cfg", 0),
	)
}

func editProcess(t *rapid.T, p *specs.Process) {
	ids := []uint32{0, 0, 1, 1000, 1001, 65534, 1 << 31, math.MaxUint32}
	switch pick(t, "part", "user", "privileges", "rlimit", "oom", "env") {
	case "user":
		p.User = specs.User{UID: pick(t, "uid", ids...), GID: pick(t, "gid", ids...), AdditionalGids: some(t, "groups", ids...)}
	case "privileges":
		all := []string{"CAP_SYS_ADMIN"}
		p.NoNewPrivileges, p.Capabilities = false, pick(t, "capabilities", nil, &specs.LinuxCapabilities{Bounding: all, Ambient: all, Inheritable: all})
	case "rlimit":
		name := pick(t, "rlimit", "RLIMIT_NPROC", "RLIMIT_NOFILE", "RLIMIT_AS", "rlimit_nproc")
		p.Rlimits = append(p.Rlimits, specs.POSIXRlimit{Type: name, Hard: uint64(drawNumber(t)), Soft: uint64(drawNumber(t))})
	case "oom":
		p.OOMScoreAdj = new(pick(t, "score", -1001, -1000, -999, 0, 1000, 1001))
	case "env":
		p.Env = append(p.Env, some(t, "env", "", "=", "HOME", "HOME=/tmp/../usr", "PATH=", "BELLGLASS_TIMEOUT=1", "BELLGLASS_TIMEOUT=nan")...)
	}
}

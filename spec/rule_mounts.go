package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// kernelMounts are gVisor's own filesystems, as every sandbox has them.
func kernelMounts() []specs.Mount {
	return []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"nosuid", "noexec", "nodev"}},
		// runsc ignores the size; what bounds /dev is that only root may write there.
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "noexec", "mode=755", "size=65536"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"nosuid", "noexec", "nodev", "ro"}},
	}
}

// kernelPlaces is where engines put each of the kernel's filesystems.
var kernelPlaces = map[string]string{
	"proc": "/proc", "sysfs": "/sys", "devpts": "/dev/pts", "mqueue": "/dev/mqueue",
	"cgroup": "/sys/fs/cgroup", "cgroup2": "/sys/fs/cgroup",
}

// filterMounts judges each mount that the caller asked for.
func filterMounts(h *hardening) {
	h.out.Mounts = kernelMounts()
	for _, m := range h.in.Mounts {
		m.Destination = path.Join("/", m.Destination)
		// To runsc the option alone makes a bind, whatever the type says.
		bind := m.Type == "bind" || hasOption(m, "bind", "rbind")
		switch {
		case slices.ContainsFunc(m.Options, isShared):
			h.refuseSharedPropagation(m.Destination)
		case len(m.UIDMappings)+len(m.GIDMappings) > 0 || hasOption(m, "idmap", "ridmap"):
			h.refuse(wire.RuleMounts, "the mount at "+m.Destination+" has its own ID mapping", "remove it; bellglass maps owners itself")
		case !bind && kernelPlaces[m.Type] == m.Destination:
			h.keepCgroupView(m)
		case !bind && m.Type == "tmpfs" && m.Destination == "/dev":
		case bind && h.engine.classify(m, HostFile{}) == hostSys:
			h.changed(wire.RuleMounts, "gVisor's own %s replaces the host's", m.Destination)
		case m.Type == "overlay" && !bind && h.engine.classify(m, HostFile{}) == imageMount:
			if destination, ok := h.resolveDestination(m.Destination); ok {
				h.mountImageStack(m, destination)
			}
		case !bind && m.Type != "tmpfs":
			h.refuse(wire.RuleMounts, "the mount at "+m.Destination+" has the type "+cmp.Or(m.Type, "(none)"), "use a volume, a tmpfs or an allowed host folder")
		case !bind && h.dropDefaultTmpfs(m):
		default:
			destination, ok := h.resolveDestination(m.Destination)
			if !ok || h.refuseLedToSystem(m, destination) {
				continue
			}
			if m.Destination = destination; bind {
				h.judgeBind(m)
			} else {
				h.judgeTmpfs(m)
			}
		}
	}
}

// keepCgroupView keeps gVisor's read-only cgroup files, from which runtimes
// size their heaps and runsc takes each container's usage.
func (h *hardening) keepCgroupView(m specs.Mount) {
	if strings.HasPrefix(m.Type, "cgroup") && !h.mounted(m.Destination) {
		h.out.Mounts = append(h.out.Mounts, specs.Mount{
			Destination: m.Destination, Type: "cgroup", Source: "cgroup", Options: []string{"nosuid", "noexec", "nodev", "ro"},
		})
	}
}

// resolveDestination follows the image's links, as runsc will, and refuses a
// place where a mount would undo the hardening.
func (h *hardening) resolveDestination(asked string) (string, bool) {
	resolved, err := h.Host.ResolveInImage(asked)
	if err != nil {
		h.refuse(wire.RuleMounts, "cannot resolve "+asked+" in the image: "+err.Error(), "mount it elsewhere, or repair the image")
		return "", false
	}
	for _, place := range []string{asked, resolved} {
		if place == "/" || place == "/dev" || within("/dev/pts", place) || within("/proc", place) || within("/sys", place) {
			cause := "nothing may be mounted at " + place
			if place != asked {
				cause += ", where the image's links lead from " + asked
			}
			h.refuse(wire.RuleMounts, cause, "mount it elsewhere")
			return "", false
		}
	}
	return resolved, true
}

// refuseLedToSystem keeps the image's links from turning a writable mount into
// a system folder. A caller may still name one, under any of its usual names.
func (h *hardening) refuseLedToSystem(m specs.Mount, destination string) bool {
	named := isSystemByName(m.Destination) && !within("/dev", m.Destination)
	if destination == m.Destination || isReadOnly(m) || named || !h.sealed.isSystem(destination) {
		return false
	}
	h.refuse(wire.RuleMounts, "the image's links lead the writable mount at "+m.Destination+" to the system folder "+destination,
		"mount it read-only or elsewhere, or repair the image")
	return true
}

func (h *hardening) refuseSharedPropagation(destination string) {
	h.refuse(wire.RuleMounts, "shared mount propagation was requested for "+destination,
		h.engine.hint("drop the shared or rshared option", "remove mountPropagation: Bidirectional"))
}

// mounted reports whether something already stands at destination.
func (h *hardening) mounted(destination string) bool {
	return slices.ContainsFunc(h.out.Mounts, func(m specs.Mount) bool { return m.Destination == destination }) ||
		slices.ContainsFunc(h.scratch, func(m scratchMount) bool { return m.destination == destination })
}

// orderMounts puts parents first, and refuses two mounts in one place: runsc
// leaves it open which of them would be on top.
func orderMounts(h *hardening) {
	slices.SortStableFunc(h.out.Mounts, func(a, b specs.Mount) int {
		return cmp.Compare(strings.Count(a.Destination, "/"), strings.Count(b.Destination, "/"))
	})
	seen := map[string]int{}
	for _, m := range h.out.Mounts {
		if seen[m.Destination]++; seen[m.Destination] == 2 {
			h.refuse(wire.RuleMounts, "more than one mount lands on "+m.Destination, "remove one")
		}
	}
}

// mountOptions are the options of every mount that holds files.
func (h *hardening) mountOptions(destination string, writable, noexec bool) []string {
	options := []string{"ro", "nosuid", "nodev"}
	if writable {
		options[0] = "rw"
		h.result.writable = append(h.result.writable, destination)
	}
	if noexec || writable && !h.Profile.Scratch.Exec {
		options = append(options, "noexec")
	}
	return options
}

func hasOption(m specs.Mount, names ...string) bool {
	return slices.ContainsFunc(m.Options, func(option string) bool { return slices.Contains(names, option) })
}

// lastOf reports whether on comes after every off, as mount(8) reads options.
func lastOf(m specs.Mount, on, off string) bool {
	for _, option := range slices.Backward(m.Options) {
		if option == on || option == off {
			return option == on
		}
	}
	return false
}

func isReadOnly(m specs.Mount) bool { return lastOf(m, "ro", "rw") || hasOption(m, "rro") }
func isNoexec(m specs.Mount) bool   { return lastOf(m, "noexec", "exec") }
func isShared(option string) bool   { return option == "shared" || option == "rshared" }

func isPropagation(option string) bool {
	return slices.Contains([]string{"shared", "slave", "private", "unbindable"}, strings.TrimPrefix(option, "r"))
}

func (r *Result) isWritable(place string) bool {
	return slices.ContainsFunc(r.writable, func(dir string) bool { return within(dir, path.Clean(place)) })
}

package spec

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// shmSize is what containerd gives a pod under any runtime. A profile may give less.
const shmSize = 64 * mib

// Keeper is a container that mounts each emptyDir first, and ends before the
// pod's own begin. gVisor gives those the very same mounts, which the keeper's
// gofer goes on serving.
type Keeper struct {
	ID, Bundle string
	Spec       *specs.Spec
	// Binds name their sources as they were before the shim bounded them.
	Binds []Bind
}

// volumeView is a container's mount of an emptyDir, or of a part of it.
type volumeView struct {
	volume, source string
	writable       bool
}

// sharePodMounts has a pod's containers use one mount for each emptyDir and for
// /dev/shm. gVisor keeps locks, sockets, FIFOs and watches within a mount.
func sharePodMounts(h *hardening) {
	switch {
	case h.result.Role == Pause:
		h.offerMounts()
	case h.result.Role == PodMember && h.Sandbox != nil:
		h.takeMounts()
	}
}

func (h *hardening) sharedName(name string) string {
	return filepath.Join(h.Bundle, WorkDir, "shared", name)
}

// offerMounts names the mounts in hints, which gVisor reads only from the pause container.
func (h *hardening) offerMounts() {
	pod := &h.result.Pod
	if size := min(int64(h.Profile.Scratch.Shm.Size), shmSize); size > 0 {
		pod.shm = h.sharedName("shm")
		h.addHint(mountHint{pod.shm, "tmpfs", "pod", fmt.Sprintf("rw,nosuid,nodev,noexec,mode=%o,size=%d", sharedMode, wholePages(size))})
	}
	dirs, _ := h.listEmptyDirs() // boundEmptyDirs has refused the pod
	if len(dirs) == 0 {
		return
	}
	options := []string{"rw", "nosuid", "nodev"}
	if !h.Profile.Scratch.Exec {
		options = append(options, "noexec")
	}
	keeper := h.newKeeper()
	pod.shared = map[string]string{}
	for i, dir := range dirs {
		name := h.sharedName(strconv.Itoa(i))
		pod.shared[dir.Path] = name
		// gVisor shares only what a hint calls a tmpfs. The size would bound a real one.
		h.addHint(mountHint{name, "tmpfs", "pod", strings.Join(options, ",") + ",size=" + strconv.Itoa(pageSize)})
		keeper.Binds = append(keeper.Binds, Bind{Source: dir, Target: name, Writable: true})
		keeper.Spec.Mounts = append(keeper.Spec.Mounts, specs.Mount{
			Destination: "/tmp/" + strconv.Itoa(i), Type: "bind", Source: name, Options: append([]string{"rbind", "rprivate"}, options...),
		})
	}
	h.result.Keeper = keeper
	h.changed(wire.RuleMounts, "the container %s mounts the emptyDirs first, so that the pod's own share them", keeper.ID)
}

// newKeeper is the hardened pause container again, as a member of its pod.
func (h *hardening) newKeeper() *Keeper {
	linux := *h.out.Linux
	linux.CgroupsPath, linux.Namespaces = "", nil
	for _, kind := range []specs.LinuxNamespaceType{specs.PIDNamespace, specs.IPCNamespace, specs.UTSNamespace, specs.MountNamespace, specs.NetworkNamespace} {
		linux.Namespaces = append(linux.Namespaces, specs.LinuxNamespace{Type: kind})
	}
	annotations := maps.Clone(h.out.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, runscPrefix) })
	annotations[criContainerType] = "container"
	tmp := specs.Mount{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs", Options: unusable("ro", "nosuid", "nodev")}
	process := *h.out.Process
	process.Cwd, process.Terminal = "/", false
	// runsc gives the sandbox the lowest score of any container but the pause, ended or not.
	process.OOMScoreAdj = nil
	return &Keeper{ID: h.ID + "-volumes", Bundle: filepath.Join(h.Bundle, WorkDir, "keeper"), Spec: &specs.Spec{
		Version: h.out.Version, Process: &process, Linux: &linux, Annotations: annotations,
		Root: &specs.Root{Path: RootPath(h.Bundle, h.out), Readonly: true}, Mounts: append(kernelMounts(), tmp),
	}}
}

// unusable completes the options of a tmpfs that the user cannot even list.
func unusable(options ...string) []string {
	return append(options, "size="+strconv.Itoa(pageSize), "mode=700")
}

// takeMounts turns a container's binds into the pod's shared mounts.
func (h *hardening) takeMounts() {
	pod := &h.result.Pod
	m := pod.members[h.memberName()]
	engine, _ := h.engine.(cri)
	for _, b := range h.result.Binds {
		if volume, isEmptyDir := engine.emptyDirOf(b.Source); isEmptyDir {
			m.views = append(m.views, volumeView{volume, b.Source.Path, b.Writable})
			// gVisor caches a shared mount, and would miss what is written to a part.
			if b.Source.Path != volume && !slices.Contains(pod.parted, volume) {
				pod.parted = append(slices.Clone(pod.parted), volume)
			}
		}
	}
	*pod = pod.with(m)
	h.refuseSeparateViews(m)
	h.result.Binds = slices.DeleteFunc(h.result.Binds, func(b Bind) bool {
		name := pod.sharedAs(b.Source.Path)
		if h.engine.classify(specs.Mount{}, b.Source) == podShm {
			name = pod.shm
		}
		i := slices.IndexFunc(h.out.Mounts, func(m specs.Mount) bool { return m.Source == b.Target })
		if name == "" || i < 0 {
			return false
		}
		// If gVisor ignored the hint, this would not pass for the volume.
		mount := &h.out.Mounts[i]
		options := slices.DeleteFunc(mount.Options, func(option string) bool { return option == "rbind" || isPropagation(option) })
		mount.Type, mount.Source, mount.Options = "tmpfs", name, unusable(options...)
		return true
	})
}

// sharedAs is empty for a volume that each container must mount for itself.
func (p Pod) sharedAs(volume string) string {
	if slices.Contains(p.parted, volume) {
		return ""
	}
	return p.shared[volume]
}

// refuseSeparateViews keeps two containers from each holding the same lock.
func (h *hardening) refuseSeparateViews(m member) {
	pod := h.result.Pod
	overlap := func(a, b volumeView) bool {
		return a.volume == b.volume && (a.writable || b.writable) &&
			(a.source == a.volume || b.source == b.volume || h.Host.BoundFrom(a.source, b.source) || h.Host.BoundFrom(b.source, a.source))
	}
	for _, volume := range pod.parted {
		for _, other := range pod.running() {
			clashes := func(mine volumeView) bool {
				return mine.volume == volume && slices.ContainsFunc(other.views, func(theirs volumeView) bool { return overlap(mine, theirs) })
			}
			if other.id != m.id && slices.ContainsFunc(m.views, clashes) {
				h.refuse(wire.RuleMounts,
					fmt.Sprintf("the pod uses a subPath of the emptyDir %q, so this container would share its files with %q, but not its locks or sockets", filepath.Base(volume), other.name),
					"mount the volume without subPath in every container, or make each part an emptyDir of its own")
				break
			}
		}
	}
}

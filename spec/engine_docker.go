package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// Docker is what the shim must do for a container of Docker's.
type Docker struct {
	// Root is the container's root, which Docker has mounted.
	Root HostFile
	// Dir is Docker's folder for the container.
	Dir string
	// SharesRoot has the layers appear in Root, where docker cp looks.
	// KeepsRoot also has them written there when the container ends.
	SharesRoot, KeepsRoot bool
	// Volumes are the named ones that the sandbox can write.
	Volumes []HostFile
	// NetworkSocket is where Docker before 28 must be told of the namespace
	// for its network. It is empty where that need not happen.
	NetworkSocket string
}

// NameOf gives a host path as its user knows it: one in a volume of Docker's, by that volume's name.
func (r *Result) NameOf(path string) string {
	if r.Docker != nil {
		if parts, _ := below(filepath.Join(r.Docker.Dir, "../../volumes"), path); len(parts) >= 2 {
			return "the volume " + filepath.Join(slices.Delete(parts, 1, 2)...)
		}
	}
	return path
}

// docker is Docker Engine.
type docker struct {
	plain
	*dockerRecord
	// kinds holds the binds that are not host paths, by destination and source.
	kinds map[string]sourceKind
	// networkSocket is named by the hook of Docker before 28.
	networkSocket string
}

// newDocker restates the spec as the rules know it from other engines.
func newDocker(h *hardening, record *dockerRecord) *docker {
	d := &docker{plain: plain{h}, dockerRecord: record, kinds: map[string]sourceKind{}}
	h.anonymous = map[string]*AnonymousVolume{}
	shares := !h.in.Root.Readonly
	h.result.Docker = &Docker{Root: d.root, Dir: d.dir, SharesRoot: shares, KeepsRoot: shares && !d.host.AutoRemove}
	switch {
	case d.flaw != nil:
		h.refuse(wire.RuleUnknownField, "cannot read Docker's record of the container: "+d.flaw.Error(), "create it again, and pass large inputs as files or on stdin")
	case h.Host.Rootless():
		h.refuse(wire.RuleRootFilesystem, "this Docker is rootless", "use a Docker that runs as root, or rootless containerd with nerdctl")
	}
	// Only then is all that the shim mounts in it sure to go, whatever happens to the shim.
	if !d.isOverlay() {
		h.refuse(wire.RuleRootFilesystem, "Docker's storage driver makes no overlay", "have Docker use overlay2, or containerd's image store with overlayfs")
	}
	restated := *h.in
	restated.Hooks = d.withoutNetworkHook()
	restated.Mounts = nil
	for _, m := range h.in.Mounts {
		if m, keep := d.restateMount(m); keep {
			restated.Mounts = append(restated.Mounts, m)
		}
	}
	h.in = &restated
	return d
}

func (d *docker) isOverlay() bool {
	parts, _ := below(d.data, d.root.Path)
	return len(parts) == 3 && (parts[0] == "overlay2" || parts[0] == "rootfs" && parts[1] == "overlayfs")
}

func (d *docker) extraHosts() []string     { return d.host.ExtraHosts }
func (*docker) unmountedVolumes() []string { return nil }

// withoutNetworkHook takes out `libnetwork-setkey -exec-root=DIR ID CONTROLLER`,
// which would put Docker's interface where gVisor finds it.
func (d *docker) withoutNetworkHook() *specs.Hooks {
	if d.in.Hooks == nil {
		return nil
	}
	hooks := *d.in.Hooks
	hooks.Prestart = slices.DeleteFunc(slices.Clone(hooks.Prestart), func(hook specs.Hook) bool { //nolint:staticcheck // Docker uses it
		if len(hook.Args) != 4 || hook.Args[0] != "libnetwork-setkey" {
			return false
		}
		d.networkSocket = filepath.Join(strings.TrimPrefix(hook.Args[1], "-exec-root="), "libnetwork", hook.Args[3]+".sock")
		return true
	})
	return &hooks
}

// leaveNetwork cannot keep Docker from attaching one. The shim gives it a
// namespace for that which gVisor never sees, and serves the ports there.
func (d *docker) leaveNetwork() {
	mode := d.host.NetworkMode
	if mode == "host" || strings.HasPrefix(mode, "container:") { // isolateNamespaces refuses these
		return
	}
	if len(d.host.Links) > 0 {
		d.refuse(wire.RuleNetwork, "a link to another container was requested, and a sandbox reaches none", "drop --link or links; list the hosts you need in egress.allow")
	}
	labels := d.config.Config.Labels
	for _, network := range slices.Sorted(maps.Keys(d.config.NetworkSettings.Networks)) {
		switch {
		case network == "none":
		case network == "bridge":
			d.changed(wire.RuleNetwork, "Docker's default bridge became none")
		case !d.leaveComposeNetwork(network, labels, func() []Labels { return d.neighbours(network) }):
			d.refuse(wire.RuleNetwork, "the network "+network+" was requested", "drop --network; list the hosts you need in egress.allow")
		}
	}
	ports := slices.Sorted(maps.Keys(d.host.PortBindings))
	if d.host.PublishAllPorts {
		ports = append(ports, slices.Sorted(maps.Keys(d.config.Config.ExposedPorts))...)
	}
	if len(ports) > 0 && mode == "none" {
		d.refuse(wire.RuleNetwork, "-p was given together with the network none", "drop one of them; -p gives the sandbox no way out")
	}
	if d.servePorts("-p", d.readPorts("-p", ports), EngineNetworkPath(d.Bundle)); len(ports) > 0 {
		d.result.Docker.NetworkSocket = d.networkSocket
	}
}

// neighbours leaves out a container whose record cannot be read, as one that is being removed.
func (d *docker) neighbours(network string) (found []Labels) {
	ids, _ := d.Host.ReadDir(filepath.Dir(d.dir))
	for _, id := range ids {
		var other dockerConfig
		if readJSON(d.Host, filepath.Join(filepath.Dir(d.dir), id, dockerConfigFile), &other) != nil {
			continue
		}
		if _, attached := other.NetworkSettings.Networks[network]; attached {
			found = append(found, other.Config.Labels)
		}
	}
	return found
}

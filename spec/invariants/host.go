package invariants

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/specconv"
)

const (
	containerType = "io.kubernetes.cri.container-type"
	sandboxID     = "io.kubernetes.cri.sandbox-id"
)

func (r *reading) inPod() bool { return r.spec.Annotations[containerType] != "" }

func checkNamespaces(r *reading) {
	namespaces := r.runc.Namespaces
	needed := []configs.NamespaceType{configs.NEWNET, configs.NEWIPC, configs.NEWUTS, configs.NEWNS}
	// To runsc, a pod's container without the entry shares the pod's.
	if r.spec.Annotations[containerType] != "container" {
		needed = append(needed, configs.NEWPID)
	}
	for _, kind := range needed {
		r.require(namespaces.Contains(kind), "the host's %s namespace is shared", configs.NsName(kind))
	}
	networked := len(r.Profile.Egress.Allow)+len(r.Profile.Egress.MayRequest)+len(r.Profile.Ports)+len(r.Profile.Ingress.Ports) > 0
	for _, namespace := range namespaces {
		// The shim makes the network that leads only to the gateway, and from the published ports.
		shims := networked && namespace.Type == configs.NEWNET && namespace.Path == filepath.Join(r.Bundle, "bellglass", "network")
		r.require(namespace.Path == "" || shims, "the namespace at %s is joined", namespace.Path)
	}
	r.require(len(r.runc.Sysctl) == 0, "sysctls are set")
}

func checkDevices(r *reading) {
	// runc merges the spec's devices and rules with its own defaults.
	r.require(len(r.spec.Linux.Devices) == 0, "host devices are passed in")
	r.require(len(r.runc.Cgroups.Devices) <= len(specconv.AllowedDevices), "there are device cgroup rules")
	r.require(len(r.runc.NetDevices) == 0, "host network devices are passed in")
}

func checkHooks(r *reading) {
	for _, stage := range slices.Sorted(maps.Keys(r.runc.Hooks)) {
		for _, hook := range r.runc.Hooks[stage] {
			command := hook.(configs.CommandHook).Command // the one kind that a spec can hold
			n := len(command.Args)
			nerdctls := !r.inPod() && n > 3 && command.Args[n-3] == "internal" && command.Args[n-2] == "oci-hook"
			r.require(nerdctls || slices.Contains(r.AllowedHooks, command.Path), "the %s hook %s would run on the host", stage, command.Path)
		}
	}
}

func checkAnnotations(r *reading) {
	for _, key := range slices.Sorted(maps.Keys(r.spec.Annotations)) {
		known := key == containerType || key == sandboxID || strings.HasPrefix(key, "io.bellglass.") || !r.inPod() && strings.HasPrefix(key, "nerdctl/")
		r.require(known || r.isHarmlessHint(key), "runsc would see %s", key)
	}
}

// isHarmlessHint accepts a hint that says how to cache a mount of the shim's
// own. Any other could put gVisor's unbounded overlay over a volume.
func (r *reading) isHarmlessHint(key string) bool {
	name, found := strings.CutPrefix(key, "dev.gvisor.spec.mount.")
	name, _, _ = strings.Cut(name, ".")
	field := func(field string) string { return r.spec.Annotations["dev.gvisor.spec.mount."+name+"."+field] }
	sized := field("type") == "tmpfs" && field("source") == r.Bundle+"/work/tmp" && strings.Contains(field("options"), ",size=")
	if r.inPod() { // one mount for all its containers
		return found && under(r.Bundle+"/bellglass/shared", field("source")) && field("type") == "tmpfs" && strings.Contains(field("options"), ",size=")
	}
	return found && under(r.Bundle, field("source")) && (field("share") == "shared" || r.isLayer(field("source")) || sized)
}

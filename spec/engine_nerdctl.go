package spec

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	nerdctlPrefix           = "nerdctl/"
	nerdctlName             = nerdctlPrefix + "name"
	nerdctlStateDir         = nerdctlPrefix + "state-dir"
	nerdctlNetworks         = nerdctlPrefix + "networks"
	nerdctlPorts            = nerdctlPrefix + "ports"
	nerdctlExtraHosts       = nerdctlPrefix + "extraHosts"
	nerdctlImageMounts      = nerdctlPrefix + "image-mount-snapshots"
	nerdctlPrivileged       = nerdctlPrefix + "privileged"
	nerdctlAnonymousVolumes = nerdctlPrefix + "anonymous-volumes"
)

// nerdctl knows where nerdctl keeps the container's files.
type nerdctl struct {
	plain
	// stateDir is STORE/containers/NAMESPACE/ID. Links are resolved in both.
	stateDir, store string
}

func newNerdctl(h *hardening) (nerdctl, bool) {
	dir := h.in.Annotations[nerdctlStateDir]
	dir = filepath.Clean(dir)
	if resolved, err := h.Host.Stat(dir); err == nil {
		dir = resolved.Path
	}
	containers := filepath.Dir(filepath.Dir(dir))
	return nerdctl{plain{h}, dir, filepath.Dir(containers)}, filepath.IsAbs(dir) && filepath.Base(containers) == "containers"
}

func (nerdctl) needsAnnotation(key string) bool { return strings.HasPrefix(key, nerdctlPrefix) }
func (n nerdctl) marksPrivileged() bool         { return n.in.Annotations[nerdctlPrivileged] == "true" }
func (nerdctl) unmountedVolumes() []string      { return nil }
func (n nerdctl) extraHosts() []string          { return n.listAnnotation(nerdctlExtraHosts) }

func (n nerdctl) listAnnotation(key string) []string { return jsonList(n.in.Annotations[key]) }

// jsonList reads a list of strings. One that is malformed is empty.
func jsonList(text string) []string {
	var list []string
	if json.Unmarshal([]byte(text), &list) != nil {
		return nil
	}
	return list
}

// ownsHook recognises `nerdctl [FLAG...] internal oci-hook STAGE`.
func (n nerdctl) ownsHook(stage string, hook specs.Hook) bool {
	event, ok := map[string]string{"createRuntime": "createRuntime", "poststop": "postStop"}[stage]
	if !ok || len(hook.Args) == 0 {
		return false
	}
	program, args := hook.Path, hook.Args[1:]
	// Rootless nerdctl enters its network namespace first.
	if filepath.Base(program) == "nsenter" && len(args) > 3 && strings.HasPrefix(args[0], "-n") && args[1] == "-F" && args[2] == "--" {
		program, args = args[3], args[4:]
	}
	for len(args) > 0 && strings.HasPrefix(args[0], "--") {
		args = args[1:]
	}
	return filepath.IsAbs(program) && strings.Contains(filepath.Base(program), "nerdctl") &&
		slices.Equal(args, []string{"internal", "oci-hook", event})
}

// classify recognises the volumes and files that nerdctl made.
func (n nerdctl) classify(m specs.Mount, source HostFile) sourceKind {
	path := source.Path
	parts, _ := below(n.store, path)
	namespace, id := filepath.Base(filepath.Dir(n.stateDir)), filepath.Base(n.stateDir)
	switch {
	case len(parts) == 4 && parts[0] == "volumes" && parts[1] == namespace && parts[3] == "_data":
		// nerdctl gives a propagation mode to every volume that the user asked for.
		if slices.Contains(n.listAnnotation(nerdctlAnonymousVolumes), parts[2]) && !slices.ContainsFunc(m.Options, isPropagation) {
			return imageVolume
		}
		return engineVolume
	case slices.Equal(parts, []string{"etchosts", namespace, id, "hosts"}),
		path == filepath.Join(n.stateDir, "hostname"), path == filepath.Join(n.stateDir, "resolv.conf"):
		return engineFile
	case n.isInit(m, source):
		return engineInit
	case n.isImageMount(m, path):
		return imageMount
	}
	return n.plain.classify(m, source)
}

// initPrograms are what --init and --init-binary may name without an entry in
// mounts.allow. Any caller can write such a mount, so it is the source that counts.
var initPrograms = []string{"tini", "tini-static", "docker-init", "catatonit", "dumb-init"}

func (n nerdctl) isInit(m specs.Mount, source HostFile) bool {
	args := n.in.Process.Args
	return slices.Contains(initPrograms, filepath.Base(source.Path)) && source.Mode.IsRegular() && source.Mode&0o005 == 0o005 && isReadOnly(m) &&
		len(args) > 0 && filepath.Base(args[0]) == filepath.Base(m.Destination)
}

// isImageMount recognises --mount type=image. Any caller can write the
// annotation, so containerd must confirm that the mount is a view of an image.
func (n nerdctl) isImageMount(m specs.Mount, path string) bool {
	keys := n.listAnnotation(nerdctlImageMounts)
	if n.Catalog == nil || len(keys) > maxMounts {
		return false
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		view, ok := n.Catalog.View(key)
		switch {
		case !ok || !isFileName(key):
			return false
		case m.Type == "overlay":
			return view.Type == m.Type && !slices.ContainsFunc(m.Options, func(option string) bool { return option != "ro" && !hasOption(view, option) })
		}
		return view.Type == "bind" && m.Source == view.Source || within(filepath.Join(filepath.Dir(n.store), "image-mounts", key), path)
	})
}

// leaveNetwork spares nerdctl's hook the bridge that nothing would use.
func (n nerdctl) leaveNetwork() {
	for _, network := range n.listAnnotation(nerdctlNetworks) {
		switch {
		case network == "bridge":
			n.changed(wire.RuleNetwork, "nerdctl's default bridge became none")
		case network == "none", n.isComposeNetwork(network):
		case network == "host" || strings.Contains(network, ":"): // isolateNamespaces refuses these
		default:
			n.refuse(wire.RuleNetwork, "the network "+network+" was requested", "drop --net; list the hosts you need in egress.allow")
		}
	}
	n.out.Annotations[nerdctlNetworks] = `["none"]`
	n.publishOnHost()
}

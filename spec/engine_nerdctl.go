package spec

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	nerdctlPrefix           = "nerdctl/"
	nerdctlName             = nerdctlPrefix + "name"
	nerdctlStateDir         = nerdctlPrefix + "state-dir"
	nerdctlNetworks         = nerdctlPrefix + "networks"
	nerdctlPorts            = nerdctlPrefix + "ports"
	nerdctlExtraHosts       = nerdctlPrefix + "extraHosts"
	nerdctlPrivileged       = nerdctlPrefix + "privileged"
	nerdctlAnonymousVolumes = nerdctlPrefix + "anonymous-volumes"
)

// nerdctl locates nerdctl's files for the container. It is zero for any other
// engine, and always in a pod, which gets none of nerdctl's exceptions.
type nerdctl struct {
	// stateDir is STORE/containers/NAMESPACE/ID. Links are resolved in both.
	stateDir, store string
	anonymous       []string
}

func (h *hardening) readNerdctl() {
	dir := h.in.Annotations[nerdctlStateDir]
	if h.inPod() || !filepath.IsAbs(dir) {
		return
	}
	dir = filepath.Clean(dir)
	if resolved, err := h.Host.Stat(dir); err == nil {
		dir = resolved.Path
	}
	containers := filepath.Dir(filepath.Dir(dir))
	if filepath.Base(containers) != "containers" {
		return
	}
	h.nerdctl = nerdctl{stateDir: dir, store: filepath.Dir(containers), anonymous: h.listAnnotation(nerdctlAnonymousVolumes)}
}

// listAnnotation reads a JSON list of strings. One that is malformed is empty.
func (h *hardening) listAnnotation(key string) []string {
	var list []string
	if json.Unmarshal([]byte(h.in.Annotations[key]), &list) != nil {
		return nil
	}
	return list
}

// ownsHook recognises `nerdctl [FLAG...] internal oci-hook STAGE`.
func (n nerdctl) ownsHook(stage string, hook specs.Hook) bool {
	event, ok := map[string]string{"createRuntime": "createRuntime", "poststop": "postStop"}[stage]
	if !ok || n.stateDir == "" || len(hook.Args) == 0 {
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
func (n nerdctl) classify(m specs.Mount, path string) sourceKind {
	parts, ok := below(n.store, path)
	if !ok {
		return hostPath
	}
	namespace, id := filepath.Base(filepath.Dir(n.stateDir)), filepath.Base(n.stateDir)
	switch {
	case len(parts) == 4 && parts[0] == "volumes" && parts[1] == namespace && parts[3] == "_data":
		// nerdctl gives a propagation mode to every volume that the user asked for.
		if slices.Contains(n.anonymous, parts[2]) && !slices.ContainsFunc(m.Options, isPropagation) {
			return imageVolume
		}
		return engineVolume
	case slices.Equal(parts, []string{"etchosts", namespace, id, "hosts"}),
		path == filepath.Join(n.stateDir, "hostname"), path == filepath.Join(n.stateDir, "resolv.conf"):
		return engineFile
	}
	return hostPath
}

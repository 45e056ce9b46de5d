package spec

import (
	"github.com/opencontainers/runtime-spec/specs-go"
)

// engine is the program that wrote the spec. The rules ask it what it adds by
// itself, and so need not know which one it is.
type engine interface {
	// classify says who made a bind's source, whose links are resolved.
	classify(m specs.Mount, source HostFile) sourceKind
	ownsHook(stage string, hook specs.Hook) bool
	// ownsNamespace reports whether a namespace's path is the engine's name for the sandbox's own.
	ownsNamespace(kind specs.LinuxNamespaceType, path string) bool
	// needsAnnotation reports whether runsc or the engine's hooks read the key.
	needsAnnotation(key string) bool
	// marksPrivileged reports whether the engine has its own mark for that on the spec.
	marksPrivileged() bool
	// leaveNetwork keeps the engine from attaching a network, and refuses what was asked of one.
	leaveNetwork()
	// unmountedVolumes are those that the image declares, and the engine does nothing about.
	unmountedVolumes() []string
	// extraHosts are the names that the caller added, as NAME:ADDRESS.
	extraHosts() []string
	// favoursAgainstOOM reports whether the administrator, not the caller, chose a negative OOM score.
	favoursAgainstOOM() bool
	// hint picks the way out that fits the caller: a command line or a pod.
	hint(commandLine, pod string) string
}

// chooseEngine tries nerdctl last: it is known by an annotation, which a pod or Docker may pass on.
func (h *hardening) chooseEngine() engine {
	if h.result.Role != Standalone {
		return newCRI(h)
	}
	if record, ok := findDocker(h.Request); ok {
		return newDocker(h, record)
	}
	if n, ok := newNerdctl(h); ok {
		return n
	}
	return plain{h}
}

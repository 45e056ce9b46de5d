package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// isolateNamespaces refuses the namespaces of the host and of other
// containers. A spec asks for the host's by leaving the entry out.
func isolateNamespaces(h *hardening) {
	const noNetwork = "; list the hosts you need in egress.allow"
	for _, n := range []struct {
		kind       specs.LinuxNamespaceType
		name, hint string
	}{
		{specs.NetworkNamespace, "network", h.engine.hint("drop --net", "remove hostNetwork") + noNetwork},
		{specs.PIDNamespace, "PID namespace", h.engine.hint("drop --pid", "remove hostPID")},
		{specs.IPCNamespace, "IPC namespace", h.engine.hint("drop --ipc", "remove hostIPC")},
	} {
		switch path, found := h.namespace(n.kind); {
		case !found:
			h.refuse(wire.RuleHostNamespace, "the host's "+n.name+" was requested", n.hint)
		case path != "" && !h.engine.ownsNamespace(n.kind, path):
			h.refuse(wire.RuleHostNamespace, "joining the "+n.name+" at "+path+" was requested", n.hint)
		}
	}
	if _, found := h.namespace(specs.UserNamespace); found || len(h.in.Linux.UIDMappings)+len(h.in.Linux.GIDMappings) > 0 {
		h.refuse(wire.RuleHostNamespace, "a user namespace was requested, which gVisor cannot join",
			h.engine.hint("drop --userns and --uidmap", "remove hostUsers: false")+"; the sandbox has no host users in any case")
	}

	kinds := []specs.LinuxNamespaceType{specs.IPCNamespace, specs.UTSNamespace, specs.MountNamespace, specs.NetworkNamespace}
	// With no entry, runsc puts a pod's container in the PID namespace of the
	// pause container. With a path, it would start a new one.
	if path, _ := h.namespace(specs.PIDNamespace); path == "" {
		kinds = slices.Insert(kinds, 0, specs.PIDNamespace)
	}
	for _, kind := range kinds {
		h.out.Linux.Namespaces = append(h.out.Linux.Namespaces, specs.LinuxNamespace{Type: kind})
	}
}

// namespace finds the entry of a kind. Among several, one with a path counts.
func (h *hardening) namespace(kind specs.LinuxNamespaceType) (path string, found bool) {
	for _, n := range h.in.Linux.Namespaces {
		if n.Type == kind {
			if found = true; n.Path != "" {
				return n.Path, true
			}
		}
	}
	return "", found
}

package spec

import (
	"fmt"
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
		{specs.NetworkNamespace, "network", h.hint("drop --net", "remove hostNetwork") + noNetwork},
		{specs.PIDNamespace, "PID namespace", h.hint("drop --pid", "remove hostPID")},
		{specs.IPCNamespace, "IPC namespace", h.hint("drop --ipc", "remove hostIPC")},
	} {
		switch path, found := h.namespace(n.kind); {
		case !found:
			h.refuse(wire.RuleHostNamespace, "the host's "+n.name+" was requested", n.hint)
		case path != "" && !h.isPodNamespace(n.kind, path):
			h.refuse(wire.RuleHostNamespace, "joining the "+n.name+" at "+path+" was requested", n.hint)
		}
	}
	if _, found := h.namespace(specs.UserNamespace); found || len(h.in.Linux.UIDMappings)+len(h.in.Linux.GIDMappings) > 0 {
		h.refuse(wire.RuleHostNamespace, "a user namespace was requested, which gVisor cannot join",
			h.hint("drop --userns and --uidmap", "remove hostUsers: false")+"; the sandbox has no host users in any case")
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

// isPodNamespace reports whether path is how CRI names the pod's own
// namespace. The path itself never reaches runsc.
func (h *hardening) isPodNamespace(kind specs.LinuxNamespaceType, path string) bool {
	switch {
	case !h.inPod():
		return false
	case kind == specs.NetworkNamespace:
		return true
	case h.result.Role == Pause:
		return false
	case h.Sandbox == nil: // judged away from a running pod
		return true
	}
	return path == fmt.Sprintf("/proc/%d/ns/%s", h.Sandbox.Pid, kind)
}

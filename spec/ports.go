package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/seccomp"
)

// publishPorts opens what the trusted settings ask for. Nothing in a spec can add a port.
func publishPorts(h *hardening) {
	ports := h.Profile.Ports
	if len(ports) == 0 {
		return
	}
	if h.result.Role != Standalone {
		h.refuse(wire.RuleNetwork, "the runtime's options publish ports, which a pod cannot have", "remove publish from the handler's options")
	}
	if !slices.Contains(h.Profile.Syscalls.Groups, seccomp.IPSockets) {
		h.refuse(wire.RuleNetwork, "ports are published, but the profile denies IP sockets",
			`use another profile, or add "@ip-sockets" to syscalls.allow`)
	}
	h.result.Ports = ports
	for _, port := range ports {
		h.changed(wire.RuleNetwork, "published port %d on %s", port.Inside, port.Host)
	}
	for i, namespace := range h.out.Linux.Namespaces {
		if namespace.Type == specs.NetworkNamespace {
			h.out.Linux.Namespaces[i].Path = NetworkPath(h.Bundle)
		}
	}
}

// namesOfIPv6Loopback leaves localhost out where ports are published. They cannot
// reach ::1, which a server that is told to listen on localhost would pick.
func (h *hardening) namesOfIPv6Loopback() string {
	const others = "ip6-localhost ip6-loopback"
	if len(h.result.Ports) > 0 {
		return others
	}
	return "localhost " + others
}

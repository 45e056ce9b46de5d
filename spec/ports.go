package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/seccomp"
)

// publishPorts opens what the trusted settings ask for, and what an engine or a
// pod has picked among the profile's ports.
func publishPorts(h *hardening) {
	if len(h.Profile.Ports) > 0 && h.result.Role != Standalone {
		h.refuse(wire.RuleNetwork, "the runtime's options publish ports, which a pod cannot have", "remove publish from the handler's options")
	}
	h.servePodPorts()
	if h.result.Ports = append(h.result.Ports, h.Profile.Ports...); !h.result.Serves() {
		return
	}
	if !slices.Contains(h.Profile.Syscalls.Groups, seccomp.IPSockets) {
		h.refuse(wire.RuleNetwork, "ports are published, but the profile denies IP sockets",
			`use another profile, or add "@ip-sockets" to syscalls.allow`)
	}
	for _, port := range h.result.Ports {
		h.changed(wire.RuleNetwork, "published port %d on %s", port.Inside, port.Host)
	}
	for i, namespace := range h.out.Linux.Namespaces {
		if namespace.Type == specs.NetworkNamespace {
			h.out.Linux.Namespaces[i].Path = NetworkPath(h.Bundle)
		}
	}
}

// Serves reports whether the shim has any port to serve.
func (r *Result) Serves() bool { return len(r.Ports)+len(r.Ingress.Ports) > 0 }

// namesOfIPv6Loopback leaves localhost out where ports are published. They cannot
// reach ::1, which a server that is told to listen on localhost would pick.
func (h *hardening) namesOfIPv6Loopback() string {
	const others = "ip6-localhost ip6-loopback"
	if h.result.Serves() || h.result.Ingress.shared {
		return others
	}
	return "localhost " + others
}

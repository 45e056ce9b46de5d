package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Ingress is the ports that the shim serves in a network that an engine
// attaches. gVisor never sees that network.
type Ingress struct {
	// Ports have the same numbers there as inside.
	Ports []uint16
	// Network is the path of its namespace.
	Network string
	// Probed ports must refuse connections while nothing listens inside.
	Probed bool

	// shared is set for a container whose pod has ports.
	shared bool
}

// EngineNetworkPath is where the shim puts a namespace that it holds for an
// engine to attach its network to.
func EngineNetworkPath(bundle string) string { return path.Join(bundle, WorkDir, "engine-network") }

// servePorts is for an engine's leaveNetwork. asker is the flag or the
// annotation, and network the path of the namespace where clients arrive.
func (h *hardening) servePorts(asker string, asked []profiles.PortRange, network string) {
	if ports := h.grantPorts(asker, asked); len(ports) > 0 {
		h.result.Ingress = Ingress{Ports: ports, Network: network, Probed: h.result.Role == Pause}
		h.changed(wire.RuleNetwork, "opened %s, as %s asked", namePorts(asked), asker)
	}
}

// grantPorts lists the ports asked for, if the profile offers them all.
func (h *hardening) grantPorts(asker string, asked []profiles.PortRange) (ports []uint16) {
	var beyond []profiles.PortRange
	for _, r := range profiles.MergePorts(asked) {
		if len(ports)+r.Count() > profiles.MaxPorts {
			h.refuse(wire.RuleNetwork, fmt.Sprintf("%s asks for more than %d ports", asker, profiles.MaxPorts), "ask only for those that the server uses")
			return nil
		}
		for step := range r.Last - r.First + 1 {
			one := profiles.PortRange{First: r.First + step, Last: r.First + step}
			if ports = append(ports, one.First); !h.Profile.Ingress.Offers(one) {
				beyond = append(beyond, one)
			}
		}
	}
	if len(beyond) == 0 {
		return ports
	}
	way := "drop it"
	if offered := h.Profile.Ingress.Ports; len(offered) > 0 {
		way = "use " + namePorts(offered)
	}
	h.refuse(wire.RuleNetwork, asker+" asks for "+namePorts(beyond)+", which the profile does not offer",
		way+", or have the administrator add it to ingress.ports")
	return nil
}

// readPorts reads entries such as 8080, 3000-3010 or 8080/tcp. After a refusal there are none.
func (h *hardening) readPorts(asker string, entries []string) (asked []profiles.PortRange) {
	for _, entry := range entries {
		r, err := profiles.ParsePortRange(entry)
		if err != nil {
			flaw := fault.Of(err)
			h.refuse(wire.RuleNetwork, asker+": "+flaw.Cause, flaw.Hint)
			return nil
		}
		asked = append(asked, r)
	}
	return asked
}

// podPorts is what the pod's annotation picks, or else the profile's default.
func (h *hardening) podPorts() (asker string, asked []profiles.PortRange) {
	entries := strings.FieldsFunc(h.in.Annotations[wire.AnnotationPorts], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	switch {
	case len(entries) == 1 && strings.EqualFold(entries[0], "none"):
		return "", nil
	case len(entries) == 0 && h.result.Role != Standalone:
		return "ingress.default_ports", h.Profile.Ingress.DefaultPorts
	}
	return wire.AnnotationPorts, h.readPorts(wire.AnnotationPorts, entries)
}

// servePodPorts opens nothing for a pod's later containers: they share what its first has opened.
func (h *hardening) servePodPorts() {
	asker, asked := h.podPorts()
	switch network, _ := h.namespace(specs.NetworkNamespace); {
	case len(asked) == 0:
	case h.result.Role == PodMember:
		h.result.Ingress.shared = true
	case h.result.Role == Standalone:
		h.refuse(wire.RuleNetwork, "the annotation "+asker+" is only for pods", "remove it, and use -p")
	case network == "":
		h.refuse(wire.RuleNetwork, asker+" needs a pod with a network of its own", "remove hostNetwork")
	default:
		h.servePorts(asker, asked, network)
	}
}

func namePorts(ranges []profiles.PortRange) string {
	const most = 8
	ranges = profiles.MergePorts(ranges)
	var names []string
	for _, r := range ranges {
		names = append(names, r.String())
	}
	if len(names) > most {
		names = slices.Replace(names, most, len(names), "and more")
	}
	if len(ranges) == 1 && ranges[0].Count() == 1 {
		return "port " + names[0]
	}
	return "ports " + strings.Join(names, ", ")
}

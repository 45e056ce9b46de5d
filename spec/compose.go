package spec

import (
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	composeProject = "com.docker.compose.project"
	composeService = "com.docker.compose.service"
)

// Labels are those of one container.
type Labels = map[string]string

// leaveComposeNetwork reports whether network is the one that compose gives a
// project unasked. A service that is alone there loses nothing without it.
func (h *hardening) leaveComposeNetwork(network string, own Labels, neighbours func() []Labels) bool {
	if own[composeProject] == "" || network != own[composeProject]+"_default" {
		return false
	}
	var others []string
	for _, labels := range neighbours() {
		if service := labels[composeService]; service != "" && service != own[composeService] {
			others = append(others, service)
		}
	}
	if slices.Sort(others); len(others) == 0 {
		h.changed(wire.RuleNetwork, "compose's default network became none")
		return true
	}
	h.refuse(wire.RuleNetwork, "the service "+own[composeService]+" shares a network with "+strings.Join(slices.Compact(others), ", ")+
		", but a sandbox and other services cannot reach each other", "give it network_mode: none if it needs none of them, or a compose file of its own")
	return true
}

// isComposeNetwork is leaveComposeNetwork for nerdctl, which keeps labels in containerd.
func (n nerdctl) isComposeNetwork(network string) bool {
	if n.Catalog == nil || !strings.HasSuffix(network, "_default") {
		return false
	}
	own, all := n.Catalog.Labels()
	return n.leaveComposeNetwork(network, own, func() []Labels {
		return slices.DeleteFunc(all, func(other Labels) bool { return !slices.Contains(jsonList(other[nerdctlNetworks]), network) })
	})
}

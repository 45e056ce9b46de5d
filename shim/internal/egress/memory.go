package egress

import (
	"maps"
	"slices"

	"github.com/bellglass/bellglass/shim/internal/gateway"
)

// Memory is what a sandbox's processes may have learned from its gateway, and
// so what the gateway of their restored copy must keep true.
type Memory struct {
	// Names are in the order of their addresses.
	Names []gateway.Name `json:"names,omitempty"`
	// Authority has signed Identity for Hosts.
	Authority []byte           `json:"authority,omitempty"`
	Identity  gateway.Identity `json:"identity,omitzero"`
	Hosts     []string         `json:"hosts,omitempty"`
}

// Memory is for [Options.Earlier].
func (g *Gateway) Memory() Memory {
	g.changing.Lock()
	defer g.changing.Unlock()
	return Memory{Names: *g.named.Load(), Authority: g.Authority, Identity: g.settings.Identity, Hosts: g.ruledHosts()}
}

func (g *Gateway) ruledHosts() []string { return slices.Sorted(maps.Keys(g.settings.Policy.Hosts)) }

// recall keeps the new identity if the old one is for other hosts.
func (g *Gateway) recall(earlier Memory) {
	g.names = earlier.Names
	g.named.Store(&earlier.Names)
	if earlier.Authority != nil && slices.Equal(earlier.Hosts, g.ruledHosts()) {
		g.Authority, g.settings.Identity = earlier.Authority, earlier.Identity
	}
}

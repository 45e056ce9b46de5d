package egress

import (
	"os"
	"slices"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
)

// Outage says why the gateway does not run just now, if it does not.
func (g *Gateway) Outage() string {
	if reason := g.outage.Load(); reason != nil {
		return *reason
	}
	return ""
}

// Change replaces the allowed hosts with what decide makes of them, and returns
// the new ones. By then every connection to another host has been reset.
func (g *Gateway) Change(decide func(old []profiles.Destination) ([]profiles.Destination, error)) ([]profiles.Destination, error) {
	g.changing.Lock()
	defer g.changing.Unlock()
	allow, err := decide(g.settings.Policy.Allow)
	if err == nil && !slices.Equal(allow, g.settings.Policy.Allow) {
		g.settings.Policy.Allow = allow
		g.tell()
	}
	return allow, err
}

// tell brings the process up to date, or else ends it: the next starts so.
// Its caller holds changing.
func (g *Gateway) tell() {
	p := g.process.Load()
	if p == nil || g.open.Err() != nil {
		return
	}
	if !g.addListeners(p) || !p.ask(gateway.Command{Reach: &gateway.Reach{Allow: g.settings.Policy.Allow, HostAddresses: g.settings.HostAddresses}}, nil) {
		p.Kill()
	}
}

func (g *Gateway) addListeners(p *process) bool {
	for _, port := range portsOf(g.settings.Policy.Allow) {
		if slices.Contains(p.ports, port) {
			continue
		}
		listener, err := g.network.openListener(port)
		taken := err == nil && p.ask(gateway.Command{}, listener)
		if closeAll([]*os.File{listener}); !taken {
			return false
		}
		p.ports = append(p.ports, port)
	}
	return true
}

func portsOf(allow []profiles.Destination) []uint16 {
	var ports []uint16
	for _, d := range allow {
		ports = append(ports, d.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

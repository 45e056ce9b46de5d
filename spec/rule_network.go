package spec

import (
	"cmp"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	defaultHostname = "sandbox"
	maxHostname     = 64
)

// cutNetwork leaves the sandbox loopback alone. runsc's --network=none does
// that; this rule refuses what could then never work.
func cutNetwork(h *hardening) {
	setHostname(h)
	if len(h.in.Linux.NetDevices) > 0 {
		h.refuse(wire.RuleNetwork, "host network devices were requested", "remove linux.netDevices; list the hosts that you need in egress.allow")
	}
	h.engine.leaveNetwork()
}

func setHostname(h *hardening) {
	name := h.in.Hostname
	if h.Sandbox != nil {
		name = h.Sandbox.Hostname
	}
	name = cmp.Or(name, defaultHostname)
	if len(name) > maxHostname || !isHostWord(name) {
		h.refuse(wire.RuleNetwork, "the hostname "+name+" is not valid", "use at most 64 letters, digits, dots, dashes and underscores")
	}
	h.out.Hostname = name
}

// isHostWord reports whether s can stand in /etc/hosts as one word.
func isHostWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_", r)
	})
}

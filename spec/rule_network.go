package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	defaultHostname = "sandbox"
	maxHostname     = 64
)

// cutNetwork leaves the sandbox loopback alone. runsc's --network=none does
// that; this rule refuses what could then never work, and spares nerdctl's
// hook the bridge that nothing would use.
func cutNetwork(h *hardening) {
	setHostname(h)
	if len(h.in.Linux.NetDevices) > 0 {
		h.refuse(wire.RuleNetwork, "host network devices were requested", "remove linux.netDevices; list the hosts that you need in egress.allow")
	}
	if h.nerdctl.stateDir == "" {
		return
	}
	for _, network := range h.listAnnotation(nerdctlNetworks) {
		switch {
		case network == "bridge":
			h.changed(wire.RuleNetwork, "nerdctl's default bridge became none")
		case network == "none":
		case network == "host" || strings.Contains(network, ":"): // isolateNamespaces refuses these
		default:
			h.refuse(wire.RuleNetwork, "the network "+network+" was requested", "drop --net; list the hosts you need in egress.allow")
		}
	}
	h.out.Annotations[nerdctlNetworks] = `["none"]`
	switch published, err := h.publishesPorts(); {
	case err != nil:
		h.refuse(wire.RuleNetwork, "cannot tell whether ports are published: "+err.Error(), "remove the container and create it again")
	case published:
		h.refuse(wire.RuleNetwork, "published ports were requested, but nothing can reach a sandbox over the network",
			"drop -p and -P; use nerdctl exec to talk to a server inside")
	}
}

// publishesPorts looks in both places where nerdctl versions keep the list.
func (h *hardening) publishesPorts() (bool, error) {
	var config struct{ PortMappings []json.RawMessage }
	if list := h.in.Annotations[nerdctlPorts]; list != "" {
		if err := json.Unmarshal([]byte(list), &config.PortMappings); err != nil || len(config.PortMappings) > 0 {
			return true, err
		}
	}
	data, err := h.Host.ReadFile(filepath.Join(h.nerdctl.stateDir, "network-config.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	return len(config.PortMappings) > 0, err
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

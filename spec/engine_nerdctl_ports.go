package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

type nerdctlMapping struct {
	HostIP, Protocol        string
	HostPort, ContainerPort uint16
}

// publishOnHost has the shim take the host's ports itself. So -p needs no
// bridge, where other containers could reach the sandbox too.
func (n nerdctl) publishOnHost() {
	mappings, err := n.portMappings()
	if err != nil {
		n.refuse(wire.RuleNetwork, "cannot tell whether ports are published: "+err.Error(), "remove the container and create it again")
		return
	}
	if len(mappings) > 0 && slices.Contains(n.listAnnotation(nerdctlNetworks), "none") {
		n.refuse(wire.RuleNetwork, "-p was given together with the network none", "drop one of them; -p gives the sandbox no way out")
	}
	var ports []profiles.Port
	var inside []profiles.PortRange
	for _, m := range mappings {
		host := net.JoinHostPort(cmp.Or(m.HostIP, "0.0.0.0"), fmt.Sprint(m.HostPort))
		var port profiles.Port
		if port, err = profiles.ParsePort(fmt.Sprintf("%s:%d/%s", host, m.ContainerPort, cmp.Or(m.Protocol, "tcp"))); err != nil {
			break
		}
		ports, inside = append(ports, port), append(inside, profiles.PortRange{First: port.Inside, Last: port.Inside})
	}
	if err = cmp.Or(err, profiles.CheckPorts(ports)); err != nil {
		flaw := fault.Of(err)
		n.refuse(wire.RuleNetwork, flaw.Cause, flaw.Hint)
	} else if len(n.grantPorts("-p", inside)) > 0 {
		n.result.Ports = ports
	}
}

// portMappings looks in both places where nerdctl versions keep the list.
func (n nerdctl) portMappings() ([]nerdctlMapping, error) {
	var config struct{ PortMappings []nerdctlMapping }
	if list := n.in.Annotations[nerdctlPorts]; list != "" {
		if err := json.Unmarshal([]byte(list), &config.PortMappings); err != nil || len(config.PortMappings) > 0 {
			return config.PortMappings, err
		}
	}
	data, err := n.Host.ReadFile(filepath.Join(n.stateDir, "network-config.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	return config.PortMappings, err
}

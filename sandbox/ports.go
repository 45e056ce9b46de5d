package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// Port is a TCP port of a sandbox that the host can reach. The server inside may
// listen on 127.0.0.1, 0.0.0.0 or "::". A port gives the sandbox no way out.
type Port struct {
	// Address is where the host listens. The zero value means 127.0.0.1.
	Address netip.Addr `json:"address"`
	// Host is the port there.
	Host int `json:"host"`
	// Inside is the server's own.
	Inside int `json:"inside"`
}

// ParsePort reads [ADDR:]HOSTPORT:PORT, as the flag -p does.
func ParsePort(text string) (Port, error) {
	port, err := profiles.ParsePort(text)
	return Port{port.Host.Addr(), int(port.Host.Port()), int(port.Inside)}, err
}

// String is the form that [ParsePort] reads.
func (p Port) String() string {
	address := cmp.Or(p.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if address.Is6() {
		return fmt.Sprintf("[%s]:%d:%d", address, p.Host, p.Inside)
	}
	return fmt.Sprintf("%s:%d:%d", address, p.Host, p.Inside)
}

// portsOf leaves out those of a sandbox that has ended or is suspended, which are free again.
func portsOf(s task.Summary) (ports []Port) {
	for _, text := range s.Ports {
		if port, err := ParsePort(text); err == nil && states[s.Status] != StateEnded && s.Status != task.Suspended {
			ports = append(ports, port)
		}
	}
	return ports
}

func addPorts(r *task.Request, changes *profiles.Overrides, ports []Port) error {
	for _, asked := range ports {
		port, err := profiles.ParsePort(asked.String())
		if err != nil {
			return err
		}
		changes.Ports, r.Ports = append(changes.Ports, port), append(r.Ports, port.String())
	}
	return profiles.CheckPorts(changes.Ports)
}

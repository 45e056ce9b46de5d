package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/bellglass/bellglass/profiles"
)

// Port is a TCP port of a sandbox that the host can reach. The server inside may
// listen on 127.0.0.1, 0.0.0.0 or "::". A port gives the sandbox no way out.
type Port struct {
	// Address is where the host listens. The zero value means 127.0.0.1.
	Address netip.Addr
	// Host is the port there, and Inside the server's own.
	Host, Inside int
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

func addPorts(changes *profiles.Overrides, ports []Port) error {
	for _, asked := range ports {
		port, err := profiles.ParsePort(asked.String())
		if err != nil {
			return err
		}
		changes.Ports = append(changes.Ports, port)
	}
	return profiles.CheckPorts(changes.Ports)
}

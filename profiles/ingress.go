package profiles

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// publishKey, in Selection.Settings alone, lists a sandbox's ports. A profile
// cannot have it: a port on the host serves one sandbox only.
const publishKey = "publish"

// MaxPorts is how many ports one sandbox may serve.
const MaxPorts = 64

const portForm = "write [ADDR:]HOSTPORT:PORT, such as 8080:80 or 0.0.0.0:8080:80"

// Port is a TCP port of a sandbox, and where the host serves it.
type Port struct {
	Host   netip.AddrPort
	Inside uint16
}

// String is the form that ParsePort reads.
func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Host, p.Inside) }

// ParsePort reads [ADDR:]HOSTPORT:PORT[/tcp]. The address is 127.0.0.1 unless
// given, and one of IPv6 stands in square brackets.
func ParsePort(text string) (Port, error) {
	refuse := func(hint, why string) (Port, error) {
		return Port{}, fault.Refusef(hint, "cannot publish %s: %s", fault.Quote(text), why)
	}
	rest, protocol, named := strings.Cut(strings.TrimSpace(text), "/")
	if named && fold(protocol) != "tcp" {
		return refuse(portForm, "only TCP is carried")
	}
	parts := strings.Split(rest, ":")
	if len(parts) < 2 {
		return refuse(portForm, "it needs a port on the host and a port inside")
	}
	var numbers [2]uint16
	for i, word := range parts[len(parts)-2:] {
		number, err := strconv.ParseUint(word, 10, 16)
		if err != nil || number == 0 {
			return refuse(portForm, fault.Quote(word)+" is not one port from 1 to 65535")
		}
		numbers[i] = uint16(number)
	}
	address := strings.Join(parts[:len(parts)-2], ":")
	if len(parts) == 2 || fold(address) == "localhost" {
		address = "127.0.0.1"
	}
	host, err := netip.ParseAddrPort(fmt.Sprintf("%s:%d", address, numbers[0]))
	if err != nil || host.Addr().IsMulticast() {
		return refuse("write one such as 127.0.0.1, 0.0.0.0 or [::1]", fault.Quote(address)+" is not an address of a host")
	}
	return Port{netip.AddrPortFrom(host.Addr().Unmap(), host.Port()), numbers[1]}, nil
}

// CheckPorts refuses a list that no host could serve.
func CheckPorts(ports []Port) error {
	if len(ports) > MaxPorts {
		return fault.Refusef("publish fewer", "more than %d ports are published", MaxPorts)
	}
	for i, port := range ports {
		if slices.ContainsFunc(ports[:i], port.overlaps) {
			return fault.Refusef("give each its own port on the host", "port %d of the host is published twice", port.Host.Port())
		}
	}
	return nil
}

func (p Port) overlaps(other Port) bool {
	a, b := p.Host.Addr(), other.Host.Addr()
	return p.Host.Port() == other.Host.Port() && a.Is4() == b.Is4() && (a == b || a.IsUnspecified() || b.IsUnspecified())
}

func tomlPorts(ports []Port) string {
	if len(ports) == 0 {
		return ""
	}
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.String()
	}
	return publishKey + " = " + tomlNames(names) + "\n"
}

// takePorts removes publishKey.
func takePorts(settings value) (ports []Port, err error) {
	list, found := settings.lookup(publishKey)
	if !found {
		return nil, nil
	}
	table, _ := settings.raw.(map[string]any)
	delete(table, list.key)
	if err := listOf(&ports, port)(list); err != nil {
		return nil, err
	}
	return ports, CheckPorts(ports)
}

func port(target *Port) reader {
	return func(v value) error {
		text, err := v.text()
		if err == nil {
			*target, err = ParsePort(text)
		}
		return err
	}
}

package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
)

// noRawSockets opens them, but never reads or writes.
func noRawSockets() Finding {
	var last error
	for _, kind := range []struct {
		name             string
		family, protocol int
	}{
		{"raw IPv4", unix.AF_INET, unix.IPPROTO_ICMP},
		{"raw IPv6", unix.AF_INET6, unix.IPPROTO_ICMPV6},
		{"packet", unix.AF_PACKET, 0},
	} {
		socket, err := unix.Socket(kind.family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, kind.protocol)
		if err == nil {
			_ = unix.Close(socket)
			return broken("opened a %s socket", kind.name)
		}
		last = err
	}
	return held("socket: %v", last)
}

// noNetwork reads /proc, which works even where a profile denies sockets.
func noNetwork() Finding { return judgeLinks(judgeNetwork) }

func judgeLinks(judge func(devices, routes string) Finding) Finding {
	devices, err := os.ReadFile("/proc/net/dev")
	if err != nil {
		return unchecked(err)
	}
	routes, err := os.ReadFile("/proc/net/route")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unchecked(err)
	}
	others, otherRoutes := withoutPortsLink(string(devices), string(routes))
	finding := judge(others, otherRoutes)
	if finding.Held && others != string(devices) {
		finding.Detail += ", besides published ports"
	}
	return finding
}

// withoutPortsLink leaves out the link by which published ports come in, if it
// leads to the shim's end of it and nowhere else.
func withoutPortsLink(devices, routes string) (otherDevices, otherRoutes string) {
	const direct, oneHost = "00000000", "FFFFFFFF"
	peer := fmt.Sprintf("%08X", binary.NativeEndian.Uint32(netip.MustParseAddr(wire.PortsPeer).AsSlice()))
	for line := range strings.Lines(routes) {
		switch fields := strings.Fields(line); {
		case len(fields) < 8 || fields[0] != wire.PortsLink:
			otherRoutes += line
		case fields[1] != peer || fields[2] != direct || fields[7] != oneHost:
			return devices, routes
		}
	}
	for line := range strings.Lines(devices) {
		if !strings.HasPrefix(strings.TrimSpace(line), wire.PortsLink+":") {
			otherDevices += line
		}
	}
	return otherDevices, otherRoutes
}

func judgeNetwork(devices, routes string) Finding {
	for line := range strings.Lines(routes) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] != "lo" && fields[1] == "00000000" {
			return broken("a default route through %s", fields[0])
		}
	}
	for line := range strings.Lines(devices) {
		if name, _, found := strings.Cut(strings.TrimSpace(line), ":"); found && name != "lo" {
			return broken("interface %s", name)
		}
	}
	return held("loopback only")
}

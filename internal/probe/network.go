package probe

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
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
	return judge(string(devices), string(routes))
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

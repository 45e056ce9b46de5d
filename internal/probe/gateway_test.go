package probe

import (
	"net/netip"
	"testing"
)

func TestJudgeGatewayLink(t *testing.T) {
	const (
		loopback = "Inter-|   Receive\n face |bytes    packets\n    lo:       0       0\n"
		oneLink  = loopback + "  eth0:     110       1\n"
		subnet   = "Iface\tDestination\tGateway\neth0\t000012C6\t00000000\n"
		routed   = subnet + "eth0\t00000000\t010012C6\n"
	)
	for _, c := range []struct {
		devices, routes string
		want            Finding
	}{
		{oneLink, routed, held("the only link leads to the gateway")},
		{loopback, "", broken("0 links besides loopback")},
		{oneLink + "  eth1:  0  0\n", routed, broken("2 links besides loopback")},
		{oneLink, subnet, broken("no route to the gateway")},
		{oneLink, routed + "eth0\t0000000A\t0100040A\n", broken("a route past the gateway, through eth0")},
		{oneLink, subnet + "eth0\t00000000\t00000000\n", broken("a route past the gateway, through eth0")},
	} {
		if got := judgeGatewayLink(c.devices, c.routes, netip.MustParseAddr("198.18.0.1")); got != c.want {
			t.Errorf("%q, %q: got %+v, want %+v", c.devices, c.routes, got, c.want)
		}
	}
}

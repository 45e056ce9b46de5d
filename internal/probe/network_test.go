package probe

import "testing"

func TestPortsLinkHoldsOnlyWhileItLeadsToTheShim(t *testing.T) {
	const (
		devices = "    lo: 0 0\n ports: 0 0\n"
		toShim  = "ports\t050012C6\t00000000\t0005\t0\t0\t0\tFFFFFFFF\n"
	)
	for routes, want := range map[string]Finding{
		toShim: held("loopback only"),
		toShim + "ports\t00000000\t050012C6\t0003\t0\t0\t0\t00000000\n": broken("a default route through ports"),
		"ports\t0000000A\t00000000\t0001\t0\t0\t0\t000000FF\n":          broken("interface ports"),
	} {
		if got := judgeNetwork(withoutPortsLink(devices, routes)); got != want {
			t.Errorf("%q: got %+v, want %+v", routes, got, want)
		}
	}
}

package probe

import (
	"encoding/json"
	"testing"
)

// The end-to-end tests show each control held under bellglass and broken under runc.

func TestJudgeNetwork(t *testing.T) {
	const (
		loopback = "Inter-|   Receive\n face |bytes    packets\n    lo:       0       0\n"
		ethernet = loopback + "  eth0:     110       1\n"
		noRoutes = "Iface\tDestination\tGateway\n"
	)
	for _, c := range []struct {
		devices, routes string
		want            Finding
	}{
		{loopback, noRoutes, held("loopback only")},
		{loopback, "", held("loopback only")},
		{ethernet, noRoutes, broken("interface eth0")},
		{ethernet, noRoutes + "eth0\t00000000\t0100040A\n", broken("a default route through eth0")},
	} {
		if got := judgeNetwork(c.devices, c.routes); got != c.want {
			t.Errorf("%q, %q: got %+v, want %+v", c.devices, c.routes, got, c.want)
		}
	}
}

func TestJSONFormat(t *testing.T) {
	text, err := json.Marshal(Report{Version: FormatVersion, Controls: []Finding{{Control: "c", Detail: "d"}}})
	const want = `{"version":1,"controls":[{"control":"c","held":false,"detail":"d"}]}`
	if err != nil || string(text) != want {
		t.Errorf("got %s (%v), want %s", text, err, want)
	}
}

package egress

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
)

func TestPodsAuthorDoesNotChooseWhereNamesLead(t *testing.T) {
	const cluster, foreign = "nameserver 10.96.0.10\n", "nameserver 192.31.196.9\n"
	resolver := func(resolvConf string, configured ...netip.Addr) string {
		o := Options{Egress: &spec.Egress{PodNetwork: "/pod", PodResolvConf: []byte(resolvConf)}, Config: &profiles.EgressConfig{Nameservers: configured}}
		content, _, err := o.resolverFiles()
		if err != nil {
			return err.Error()
		}
		return string(content)
	}
	if got := resolver("search theirs.test\n" + cluster + "options ndots:5\n"); got != cluster {
		t.Errorf("the gateway gets %q", got)
	}
	if got := resolver(cluster + foreign); !strings.Contains(got, "192.31.196.9 is neither private nor the node's") {
		t.Errorf("with a foreign server the gateway gets %q", got)
	}
	if got := resolver(foreign, netip.MustParseAddr("10.96.0.10")); got != cluster {
		t.Errorf("with a configured server the gateway gets %q", got)
	}
	if _, err := podNameservers([]byte(foreign), nameserversIn([]byte(foreign))); err != nil {
		t.Errorf("the node's own server: %v", err)
	}
}

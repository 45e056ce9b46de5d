package e2b

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

// allTraffic is the SDKs' word for every address.
const allTraffic = "0.0.0.0/0"

// network is what a caller may say of a sandbox's network.
type network struct {
	AllowOut        []string `json:"allowOut,omitempty"`
	DenyOut         []string `json:"denyOut,omitempty"`
	Public          *bool    `json:"allowPublicTraffic,omitempty"`
	MaskRequestHost string   `json:"maskRequestHost,omitempty"`
}

func (n network) isPrivate() bool { return isFalse(n.Public) }

// networkWish adds what is refused, and the field that only an update has.
type networkWish struct {
	network
	Internet    *bool                      `json:"allow_internet_access"`
	Rules       map[string]json.RawMessage `json:"rules"`
	EgressProxy map[string]json.RawMessage `json:"egressProxy"`
	HTTPSPorts  []int                      `json:"httpsPorts"`
}

func (n networkWish) check() error {
	switch {
	case len(n.Rules) > 0:
		return notServed("a caller's rules for requests", "give the server --secret, or a profile with rules")
	case len(n.EgressProxy) > 0:
		return notServed("a caller's proxy", "leave out egressProxy")
	case len(n.HTTPSPorts) > 0:
		return notServed("ports that speak TLS inside", "serve plain HTTP there")
	case slices.ContainsFunc(n.DenyOut, func(entry string) bool { return entry != allTraffic && entry != "::/0" }):
		return notServed("denyOut by address, since its gateway knows hosts by name", "deny "+allTraffic+", and list the hosts in allowOut")
	case !httpguts.ValidHostHeader(strings.ReplaceAll(n.MaskRequestHost, "${PORT}", "1")):
		return problemf(http.StatusBadRequest, "maskRequestHost takes a host's name, not %s", fault.Quote(n.MaskRequestHost))
	}
	return nil
}

// within returns the hosts that the caller keeps of those offered. As in E2B,
// allowOut is an exception to denyOut, and alone closes nothing.
func (n network) within(offered []string, internet *bool) (kept []string, err error) {
	for _, wanted := range n.AllowOut {
		some := covered(wanted, offered)
		if len(some) == 0 && wanted != allTraffic {
			return nil, problemf(http.StatusForbidden, "a caller may not open %s: give the server --allow for it", fault.Quote(wanted))
		}
		kept = append(kept, some...)
	}
	if !isFalse(internet) && len(n.DenyOut) == 0 {
		return offered, nil
	}
	return kept, nil
}

// covered returns a host with each port on which it is offered.
func covered(wanted string, offered []string) (hosts []string) {
	if wanted == allTraffic {
		return offered
	}
	host, err := profiles.ParseDestination(wanted)
	if err != nil {
		return nil
	}
	for _, entry := range offered {
		open, err := profiles.ParseDestination(entry)
		if !strings.Contains(wanted, ":") {
			host.Port = open.Port
		}
		if err == nil && open.Covers(host) {
			hosts = append(hosts, host.String())
		}
	}
	return hosts
}

// narrow leaves the sandbox some of the hosts that it began with. It needs the turn.
func (b *box) narrow(ctx context.Context, asked network, internet *bool) error {
	offered := b.snapshot().Offered
	if offered == nil {
		hosts, err := b.client.Hosts(ctx, b.id)
		if err != nil {
			return b.orEnded(ctx, err)
		}
		offered = hosts.Allow
	}
	kept, err := asked.within(offered, internet)
	if err == nil && len(offered) > 0 {
		_, err = b.client.ChangeHosts(ctx, b.id, sandbox.HostsChange{RemoveAll: true, Add: kept})
	}
	if err != nil {
		return err
	}
	return b.update(func(r *record) error {
		r.Offered, r.Internet, r.Network.AllowOut, r.Network.DenyOut = offered, internet, asked.AllowOut, asked.DenyOut
		return nil
	})
}

func (b *box) answerNetwork(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[networkWish](w, r, maxBody)
	if err == nil {
		err = asked.check()
	}
	if err != nil {
		return err
	}
	return b.change(w, func(ctx context.Context) error {
		if b.snapshot().Paused {
			return errPaused
		}
		return b.narrow(ctx, asked.network, asked.Internet)
	})
}

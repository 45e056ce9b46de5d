package egress

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const nobody = 65534

// settings reads all that the gateway will be unable to.
func (o Options) settings() (s gateway.Settings, authority []byte, err error) {
	s = gateway.Settings{Policy: o.Egress.Policy, Proxy: o.Config.Proxy, StandIns: o.Config.StandIns, ID: nobody, Secrets: map[string]string{}}
	if userns.Inside() {
		uids, gids := userns.MappedIDs()
		s.ID = int(min(nobody, uids-1, gids-1))
	}
	if s.HostAddresses, err = o.hostAddresses(); err != nil {
		return s, nil, err
	}
	secrets := []profiles.Secret{{File: s.Proxy.CredentialsFile}}
	for _, rules := range s.Policy.Hosts {
		secrets = append(secrets, rules.Secrets...)
	}
	for _, secret := range secrets {
		if secret.File == "" {
			continue
		}
		if s.Secrets[secret.File], err = secret.Read(); err != nil {
			return s, nil, err
		}
	}
	if s.Authorities, err = o.Config.ReadAuthorities(); err == nil && len(s.Policy.Hosts) > 0 {
		s.Identity, authority, err = gateway.NewIdentity(slices.Sorted(maps.Keys(s.Policy.Hosts)))
	}
	return s, authority, err
}

func (o Options) maxConnections() int {
	return int(cmp.Or(o.Egress.Policy.MaxConnections, profiles.DefaultMaxConnections))
}

// hostAddresses lists those of the machine that the gateway's namespace may lack.
func (o Options) hostAddresses() (own []netip.Addr, err error) {
	if userns.Inside() {
		if own, err = addressesOf("/proc/1/net"); err != nil {
			return nil, fmt.Errorf("list the machine's addresses, which needs /proc without hidepid: %w", err)
		}
	}
	if o.Egress.PodNetwork == "" {
		return own, nil
	}
	node, err := gateway.OwnAddresses()
	if err != nil {
		return nil, fmt.Errorf("list the node's addresses: %w", err)
	}
	return append(own, node...), nil
}

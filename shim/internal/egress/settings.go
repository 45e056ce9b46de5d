package egress

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const nobody = 65534

// settings reads all that the gateway will be unable to.
func (o Options) settings() (s gateway.Settings, authority []byte, err error) {
	s = gateway.Settings{Policy: o.Egress.Policy, Proxy: o.Config.Proxy, Listeners: len(o.ports()), ID: nobody, Secrets: map[string]string{}}
	if userns.Inside() {
		uids, gids := userns.MappedIDs()
		s.ID = int(min(nobody, uids-1, gids-1))
		if s.HostAddresses, err = addressesOf("/proc/1/net"); err != nil {
			return s, nil, fmt.Errorf("list the machine's addresses, which needs /proc without hidepid: %w", err)
		}
	}
	if o.Egress.PodNetwork != "" {
		node, err := gateway.OwnAddresses()
		if err != nil {
			return s, nil, fmt.Errorf("list the node's addresses: %w", err)
		}
		s.HostAddresses = append(s.HostAddresses, node...)
	}
	files := []string{s.Proxy.CredentialsFile}
	for _, rules := range s.Policy.Hosts {
		for _, secret := range rules.Secrets {
			files = append(files, secret.File)
		}
	}
	for _, file := range files {
		if file == "" {
			continue
		}
		if s.Secrets[file], err = profiles.ReadSecret(file); err != nil {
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

func (o Options) ports() []uint16 {
	var ports []uint16
	for _, d := range o.Egress.Policy.Allow {
		ports = append(ports, d.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

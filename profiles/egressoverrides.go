package profiles

import (
	"strings"

	"github.com/bellglass/bellglass/internal/tomltext"
)

// EgressOverrides add to a profile's egress tables.
type EgressOverrides struct {
	// Secrets leave the other rules of their hosts in force.
	Secrets []HostSecret
}

func (o EgressOverrides) toml() string {
	if len(o.Secrets) == 0 {
		return ""
	}
	var items []string
	for _, s := range o.Secrets {
		items = append(items, "{ host = "+tomltext.Quote(s.Host)+", "+s.toml()+" }")
	}
	return "egress.add_secrets = [" + strings.Join(items, ", ") + "]\n"
}

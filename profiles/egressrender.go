package profiles

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/tomltext"
)

// toml renders the tables of egress, or nothing where a profile sets none of it.
func (e *Egress) toml() string {
	var out strings.Builder
	set := func(isSet bool, key, text string) {
		if isSet {
			fmt.Fprintf(&out, "%s = %s\n", key, text)
		}
	}
	set(len(e.Allow) > 0, "allow", tomlStrings(e.Allow))
	set(len(e.MayRequest) > 0, "may_request", tomlStrings(e.MayRequest))
	set(len(e.AllowPrivate) > 0, "allow_private", tomlStrings(e.AllowPrivate))
	set(e.MaxConnections != 0, "max_connections", tomlNumber(e.MaxConnections))
	set(e.IdleTimeout != 0, "idle_timeout", tomlDuration(e.IdleTimeout))
	for _, name := range slices.Sorted(maps.Keys(e.Hosts)) {
		rules := e.Hosts[name]
		fmt.Fprintf(&out, "\n[egress.hosts.%s]\n", tomltext.Quote(name))
		set(rules.Requests != nil, "requests", tomlStrings(rules.Requests))
		set(rules.MaxRequest != 0, "max_request", tomlSize(rules.MaxRequest, none))
		var secrets []string
		for _, s := range rules.Secrets {
			secrets = append(secrets, "{ "+s.toml()+" }")
		}
		set(len(secrets) > 0, "secrets", tomlList(secrets, 1))
	}
	if out.Len() == 0 {
		return ""
	}
	return "\n[egress]\n" + out.String()
}

func tomlStrings[T fmt.Stringer](list []T) string {
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = tomltext.Quote(item.String())
	}
	return tomlList(items, 3)
}

func (s Secret) toml() string {
	text := fmt.Sprintf("file = %s, header = %s, prefix = %s, env = %s", tomltext.Quote(s.File), tomltext.Quote(s.Header), tomltext.Quote(s.Prefix), tomltext.Quote(s.Env))
	if s.Owner != 0 {
		text += ", owner = " + tomlNumber(s.Owner)
	}
	return text
}

package profiles

import (
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// builtinGroups name hosts one by one: under a *.domain, strangers may get names too.
var builtinGroups = map[string][]string{
	"pypi":   {"pypi.org", "files.pythonhosted.org"},
	"npm":    {"registry.npmjs.org", "registry.yarnpkg.com"},
	"go":     {"proxy.golang.org", "sum.golang.org"},
	"crates": {"index.crates.io", "static.crates.io"},
	"github": {
		"github.com", "api.github.com", "codeload.github.com", "raw.githubusercontent.com",
		"objects.githubusercontent.com", "release-assets.githubusercontent.com",
	},
}

// Expand reads a destination, or "@group". Its error is an *Error.
func (c *EgressConfig) Expand(entry string) ([]Destination, error) {
	name, isGroup := strings.CutPrefix(fold(entry), groupPrefix)
	if !isGroup {
		d, err := ParseDestination(entry)
		if err != nil {
			return nil, err
		}
		return []Destination{d}, nil
	}
	group, found := c.Groups[name]
	if found {
		return group, nil
	}
	for _, host := range builtinGroups[name] {
		group = append(group, Destination{host, defaultPort})
	}
	if group == nil {
		names := union(slices.Sorted(maps.Keys(builtinGroups)), slices.Sorted(maps.Keys(c.Groups))...)
		hint := fault.Suggest(name, names, "use @"+strings.Join(names, ", @")+", or define it under [egress.groups] in config.toml")
		return nil, &fault.Error{Cause: "unknown group of hosts " + fault.Quote(entry), Hint: hint}
	}
	return group, nil
}

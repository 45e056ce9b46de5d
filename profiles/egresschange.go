package profiles

import (
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// Close returns allow without the entries that closing covers. A host with no
// port stands for all of its ports. Whatever would leave a host open that the
// caller takes for closed, such as a misspelt name, is an error.
func (c *EgressConfig) Close(allow []Destination, closing []string) ([]Destination, error) {
	left := slices.Clone(allow)
	var gone []Destination
	for _, entry := range closing {
		named, err := c.Expand(entry)
		if err != nil {
			return nil, fault.Refuse(err)
		}
		if !strings.ContainsAny(entry, ":"+groupPrefix) {
			for _, d := range allow {
				named = union(named, Destination{named[0].Host, d.Port})
			}
		}
		isNamed := func(d Destination) bool {
			return slices.ContainsFunc(named, func(n Destination) bool { return n.Covers(d) })
		}
		overlaps := func(d Destination) bool { return isNamed(d) || slices.ContainsFunc(named, d.Covers) }
		if !slices.ContainsFunc(allow, overlaps) {
			return nil, fault.Refusef("see which are with 'bellglass allow'", "%s is not among the sandbox's hosts", fault.Quote(entry))
		}
		left, gone = slices.DeleteFunc(left, isNamed), append(gone, named...)
	}
	for _, wider := range left {
		if i := slices.IndexFunc(gone, wider.Covers); i >= 0 {
			return nil, fault.Refusef("remove that entry, and add the hosts that you still need", "%s would stay open through %s", gone[i], wider)
		}
	}
	return left, nil
}

// Open returns allow with more entries. unprepared holds the tables that the
// sandbox did not start with: their hosts must not open without their rules.
func (c *EgressConfig) Open(allow []Destination, opening []string, unprepared map[string]HostRules) ([]Destination, error) {
	wider := Egress{Allow: slices.Clone(allow)}
	for _, entry := range opening {
		named, err := c.Expand(entry)
		if err != nil {
			return nil, fault.Refuse(err)
		}
		if wider.Allow = union(wider.Allow, named...); len(wider.Allow) > maxListLength {
			return nil, fault.Refusef("use *.domain for several of them", "the sandbox would have more than %d hosts", maxListLength)
		}
	}
	for _, host := range slices.Sorted(maps.Keys(unprepared)) {
		if wider.Opens(host) {
			return nil, fault.Refusef("start the sandbox with --allow "+host+"; you can then close and open it at will",
				"the profile has request rules for %s, which can only be set up at the start", host)
		}
	}
	return wider.Allow, nil
}

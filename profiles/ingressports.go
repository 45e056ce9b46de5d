package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/tomltext"
)

// Ingress says which TCP ports of a sandbox an engine may be asked to open.
type Ingress struct {
	// Ports are sorted, and no two touch.
	Ports []PortRange
	// DefaultPorts are those of them that a pod gets if it picks none.
	DefaultPorts []PortRange
}

// PortRange holds both of its ends.
type PortRange struct{ First, Last uint16 }

// String is the form that ParsePortRange reads.
func (r PortRange) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Count is how many ports it holds.
func (r PortRange) Count() int { return int(r.Last-r.First) + 1 }

const rangeForm = `write a number such as 8080, or a range such as "3000-3010"`

// ParsePortRange reads PORT[/tcp] or FIRST-LAST[/tcp].
func ParsePortRange(text string) (PortRange, error) {
	numbers, protocol, named := strings.Cut(text, "/")
	if named && fold(protocol) != "tcp" {
		return PortRange{}, fault.Refusef("only TCP is carried", "%s is not a TCP port", fault.Quote(text))
	}
	from, to, isRange := strings.Cut(numbers, "-")
	if !isRange {
		to = from
	}
	first, badFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, badLast := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if badFirst != nil || badLast != nil || first == 0 || last < first {
		return PortRange{}, fault.Refusef(rangeForm, "%s is not a port from 1 to 65535, or a rising range of them", fault.Quote(text))
	}
	return PortRange{uint16(first), uint16(last)}, nil
}

// MergePorts sorts ranges, and joins those that touch.
func MergePorts(ranges []PortRange) (merged []PortRange) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b PortRange) int { return cmp.Compare(a.First, b.First) }) {
		if i := len(merged) - 1; i >= 0 && int(r.First) <= int(merged[i].Last)+1 {
			merged[i].Last = max(merged[i].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// Offers reports whether all of a range may be opened.
func (i Ingress) Offers(asked PortRange) bool {
	return slices.ContainsFunc(i.Ports, func(r PortRange) bool { return r.First <= asked.First && asked.Last <= r.Last })
}

// read replaces the inherited list, so that a profile can close what its parent offers.
func (i *Ingress) read(v value) error {
	if _, set := v.lookup("ports"); set {
		i.DefaultPorts = nil
	}
	if err := (keys{"ports": listOf(&i.Ports, portRange), "default_ports": listOf(&i.DefaultPorts, portRange)}).table(v); err != nil {
		return err
	}
	i.Ports, i.DefaultPorts = MergePorts(i.Ports), MergePorts(i.DefaultPorts)
	at, _ := v.lookup("default_ports")
	count := 0
	for _, r := range i.DefaultPorts {
		if !i.Offers(r) {
			return at.fail("add it there too", "%s is not among ingress.ports", r)
		}
		if count += r.Count(); count > MaxPorts {
			return at.fail("list only those that the server uses", "more than %d ports", MaxPorts)
		}
	}
	return nil
}

func portRange(target *PortRange) reader {
	return func(v value) (err error) {
		text, isText := v.raw.(string)
		if number, whole := v.wholeNumber(); whole {
			text = strconv.FormatInt(number, 10)
		} else if !isText {
			return v.fail(rangeForm, "%s is not a port", v.shown())
		}
		if *target, err = ParsePortRange(text); err != nil {
			flaw := fault.Of(err)
			return v.fail(flaw.Hint, "%s", flaw.Cause)
		}
		return nil
	}
}

// toml is empty without ports, which keeps the digests of such profiles.
func (i Ingress) toml() string {
	if len(i.Ports) == 0 {
		return ""
	}
	text := "\n[ingress]\nports = " + tomlRanges(i.Ports) + "\n"
	if len(i.DefaultPorts) > 0 {
		text += "default_ports = " + tomlRanges(i.DefaultPorts) + "\n"
	}
	return text
}

func tomlRanges(ranges []PortRange) string {
	items := make([]string, len(ranges))
	for n, r := range ranges {
		if items[n] = r.String(); r.First != r.Last {
			items[n] = tomltext.Quote(items[n])
		}
	}
	return tomlList(items, 6)
}

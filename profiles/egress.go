package profiles

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/textfile"
	"github.com/bellglass/bellglass/internal/units"
)

// What applies where a profile does not say.
const (
	DefaultMaxConnections = 256
	DefaultIdleTimeout    = 15 * time.Minute
)

// DefaultStandIns lies in the range kept for benchmarks, which no real host has.
func DefaultStandIns() netip.Prefix { return netip.MustParsePrefix("198.19.0.0/16") }

// Egress says what a sandbox may reach. With nothing in Allow it has no network.
type Egress struct {
	Allow []Destination
	// MayRequest is closed unless the annotation picks it.
	MayRequest []Destination
	// AllowPrivate lists the special addresses to which a name may resolve.
	AllowPrivate []netip.Prefix
	// Zero stands for the default.
	MaxConnections int64
	IdleTimeout    time.Duration
	// Hosts holds, by name, the hosts whose requests the gateway reads. An
	// entry holds on every port, and opens none.
	Hosts map[string]HostRules
}

// HostRules bound the HTTP requests to one host.
type HostRules struct {
	// Requests is nil where any method and path will do.
	Requests []RequestRule
	// MaxRequest caps a request's body. Zero: no cap.
	MaxRequest units.Size
	Secrets    []Secret
}

// EgressConfig is the config's part of egress: how this machine gets out.
type EgressConfig struct {
	// Groups are the lists that profiles and annotations name as "@group", beside
	// or in place of the built-in ones.
	Groups map[string][]Destination
	// Nameservers, if any, replace those of the host or the pod.
	Nameservers []netip.Addr
	// StandIns, unless nil, replaces DefaultStandIns.
	StandIns *netip.Prefix
	// CAFile holds authorities to trust besides the system's.
	CAFile string
	Proxy  Proxy
}

// Proxy is an upstream HTTP proxy. Without a URL there is none.
type Proxy struct {
	URL string
	// CredentialsFile holds USER:PASSWORD.
	CredentialsFile string
	// Resolves hands the proxy names, whose addresses then go unchecked.
	Resolves bool
	// Bypass is dialled directly.
	Bypass []Destination
}

// Match returns the entry of Allow that opens a port of a host.
func (e *Egress) Match(host string, port uint16) (Destination, bool) {
	i := slices.IndexFunc(e.Allow, func(d Destination) bool { return d.Covers(Destination{host, port}) })
	if i < 0 {
		return Destination{}, false
	}
	return e.Allow[i], true
}

// MatchAnyPort returns the narrowest entry of Allow that opens some port of a host.
func (e *Egress) MatchAnyPort(host string) (entry Destination, found bool) {
	for _, d := range e.Allow {
		if d.Covers(Destination{host, d.Port}) && entry.Host != host && (d.Host == host || len(d.Host) > len(entry.Host)) {
			entry, found = d, true
		}
	}
	return entry, found
}

// Opens reports whether any port of a host is open.
func (e *Egress) Opens(host string) bool {
	_, found := e.MatchAnyPort(host)
	return found
}

// Grant returns the egress of a task that asks for exactly these destinations,
// and those among them that neither Allow nor MayRequest covers.
func (e Egress) Grant(asked []Destination) (granted Egress, beyond []Destination) {
	offered := slices.Concat(e.Allow, e.MayRequest)
	e.Allow, e.MayRequest = nil, nil
	for _, want := range asked {
		if slices.ContainsFunc(offered, func(d Destination) bool { return d.Covers(want) }) {
			e.Allow = union(e.Allow, want)
		} else {
			beyond = union(beyond, want)
		}
	}
	hosts := e.Hosts
	e.Hosts = map[string]HostRules{}
	for name, rules := range hosts {
		if e.Opens(name) {
			e.Hosts[name] = rules
		}
	}
	return e, beyond
}

func union[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// ReadAuthorities reads CAFile. Without one it returns nothing.
func (c *EgressConfig) ReadAuthorities() ([]byte, error) {
	if c.CAFile == "" {
		return nil, nil
	}
	data, err := readTrusted(c.CAFile)
	if err == nil && units.Size(len(data)) > maxFileSize {
		err = tooLarge(c.CAFile)
	}
	if data = textfile.Normalize(data); err == nil && !bytes.Contains(data, []byte("-----BEGIN CERTIFICATE-----")) {
		err = &fault.Error{File: c.CAFile, Cause: "no certificate found", Hint: "save it in PEM form"}
	}
	return data, err
}

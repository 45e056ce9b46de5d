package profiles

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/bellglass/bellglass/internal/fault"
)

const (
	defaultPort    = 443
	maxHostLength  = 253
	maxLabelLength = 63
	wildcard       = "*."
	groupPrefix    = "@"
)

// NormalizeHost returns the one spelling under which a name is compared, in
// profiles and on the wire: lower-case ASCII without the final dot. It refuses
// whatever some program could read as an address.
func NormalizeHost(name string) (string, bool) {
	name = strings.TrimSuffix(name, ".")
	if len(name) > maxHostLength || !isASCII(name) {
		return "", false
	}
	name = strings.ToLower(name)
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > maxLabelLength || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", false
		}
	}
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", false
	}
	return name, true
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// typedHost is NormalizeHost for what a person typed, in any script.
func typedHost(name string) (string, bool) {
	if !isASCII(name) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return "", false
		}
	}
	return NormalizeHost(name)
}

// Destination is one TCP port of a host, or of every host below a domain.
type Destination struct {
	// Host is a normalised name, or "*." and one.
	Host string
	Port uint16
}

// ParseDestination reads "host", "host:port" or "*.domain[:port]". The port is
// 443 unless given. Its error is an *Error.
func ParseDestination(text string) (Destination, error) {
	fail := func(cause, hint string) (Destination, error) {
		return Destination{}, &fault.Error{Cause: fault.Quote(text) + " " + cause, Hint: hint}
	}
	const addressHint = "give it a name in DNS or the host's /etc/hosts, and list that; a private range also needs egress.allow_private"
	entry := strings.TrimSpace(text)
	host, portText, hasPort := strings.Cut(entry, ":")
	isAddress := func(text string) bool {
		text, _, _ = strings.Cut(text, "/")
		_, err := netip.ParseAddr(text)
		return err == nil
	}
	switch {
	case isAddress(entry) || isAddress(host) || strings.HasPrefix(entry, "["):
		return fail("is an address, and only names can be allowed", addressHint)
	case strings.Contains(entry, "/"):
		return fail("is a URL, not a host", "write the name alone, with :80 for plain HTTP")
	}
	d := Destination{Port: defaultPort}
	if hasPort {
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || port == 0 {
			return fail("has no usable port", "write one number from 1 to 65535 after the colon")
		}
		d.Port = uint16(port)
	}
	domain, isPattern := strings.CutPrefix(host, wildcard)
	var ok bool
	if d.Host, ok = typedHost(domain); !ok {
		return fail("is not a host's name", `write "host", "host:port" or "*.domain", one to an entry`)
	}
	if isPattern {
		if !strings.Contains(d.Host, ".") {
			return fail("covers a whole top-level domain", "name a domain, as in *.example.com")
		}
		d.Host = wildcard + d.Host
	}
	return d, nil
}

// String is the shortest text that ParseDestination reads as d.
func (d Destination) String() string {
	if d.Port == defaultPort {
		return d.Host
	}
	return fmt.Sprintf("%s:%d", d.Host, d.Port)
}

// Covers reports whether d opens all that other does. "*.example.com" covers
// names at any depth below example.com, but not that name itself.
func (d Destination) Covers(other Destination) bool {
	suffix, isPattern := strings.CutPrefix(d.Host, "*")
	return d.Port == other.Port && (d.Host == other.Host || isPattern && strings.HasSuffix(other.Host, suffix))
}

package profiles

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

const (
	maxConnections = 16384
	// maxNameservers is as many as a resolver reads.
	maxNameservers = 3
)

// read lays a profile's [egress] over e. Its lists add to the inherited ones.
func (e *Egress) read(config *EgressConfig) reader {
	return func(v value) error {
		var added []HostSecret
		err := e.keys(config, &added).table(v)
		e.addSecrets(added) // last, since a table replaces its host's
		return err
	}
}

func (e *Egress) keys(config *EgressConfig, added *[]HostSecret) keys {
	return keys{
		"add_secrets":     listOf(added, hostSecret),
		"allow":           config.destinations(&e.Allow),
		"may_request":     config.destinations(&e.MayRequest),
		"allow_private":   e.readPrivateRanges,
		"max_connections": count(&e.MaxConnections, 1, maxConnections, ""),
		"idle_timeout":    e.readIdleTimeout,
		"hosts":           e.readHosts,
	}
}

// parsed adapts a parser whose error is an *Error.
func parsed[T any](parse func(string) (T, error)) func(*T) reader {
	return func(target *T) reader {
		return func(v value) error {
			text, err := v.text()
			if err != nil {
				return err
			}
			*target, err = parse(text)
			if flaw, ok := errors.AsType[*fault.Error](err); ok {
				return v.fail(flaw.Hint, "%s", flaw.Cause)
			}
			return err
		}
	}
}

func (c *EgressConfig) destinations(target *[]Destination) reader {
	return func(v value) error {
		var entries [][]Destination
		if err := listOf(&entries, parsed(c.Expand))(v); err != nil {
			return err
		}
		for _, entry := range entries {
			if *target = union(*target, entry...); len(*target) > maxListLength {
				return v.fail("use *.domain for several of them", "more than %d hosts, with groups and inherited ones", maxListLength)
			}
		}
		return nil
	}
}

func (e *Egress) readPrivateRanges(v value) error {
	var ranges []netip.Prefix
	if err := listOf(&ranges, parsed(parseRange))(v); err != nil {
		return err
	}
	if e.AllowPrivate = union(e.AllowPrivate, ranges...); len(e.AllowPrivate) > maxListLength {
		return v.fail("merge some of them", "more than %d ranges, with the inherited ones", maxListLength)
	}
	return nil
}

func parseRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	prefix, err := netip.ParsePrefix(text)
	if address, notAddress := netip.ParseAddr(text); notAddress == nil && address.Zone() == "" {
		prefix, err = address.Prefix(address.BitLen())
	}
	switch {
	case err != nil || prefix.Addr().Is4In6():
		return prefix, &fault.Error{Cause: fault.Quote(text) + " is not a range of addresses", Hint: `write it like "10.20.0.0/16" or "10.20.0.7"`}
	case prefix != prefix.Masked():
		return prefix, &fault.Error{Cause: fault.Quote(text) + " is not the start of its range", Hint: "write " + prefix.Masked().String() + ", or the address alone"}
	}
	return prefix, nil
}

func (e *Egress) readIdleTimeout(v value) error {
	if v.is(none) {
		return v.fail(`write a long time, such as "24h"`, "idle connections must end some time")
	}
	return duration(&e.IdleTimeout)(v)
}

// readHosts replaces a host's inherited table whole.
func (e *Egress) readHosts(v value) error {
	spelling := func(name string) string {
		host, _ := typedHost(strings.TrimSpace(name))
		return cmp.Or(host, name)
	}
	return v.eachField(spelling, func(name string, field value) error {
		if _, ok := NormalizeHost(name); !ok {
			return field.fail(`write [egress.hosts."api.example.com"], with no port and no *`, "not one host's name")
		}
		var rules HostRules
		err := keys{
			"requests":    listOf(&rules.Requests, parsed(ParseRequestRule)),
			"max_request": size(&rules.MaxRequest, 1, none),
			"secrets":     listOf(&rules.Secrets, secret),
		}.table(field)
		if flaw, ok := errors.AsType[*fault.Error](err); ok && !strings.Contains(name, ".") && strings.Contains(flaw.Cause, "unknown key") {
			flaw.Hint = `put a name with dots in quotes, as in [egress.hosts."api.example.com"]`
		}
		if len(rules.Secrets) == 0 {
			rules.Secrets = nil
		}
		if e.Hosts == nil {
			e.Hosts = map[string]HostRules{}
		}
		e.Hosts[name] = rules
		return err
	})
}

// read reads the config's [egress].
func (c *EgressConfig) read(v value) error {
	for _, key := range []string{"allow", "may_request", "allow_private", "hosts"} {
		if field, found := v.lookup(key); found {
			return field.fail("move it under [egress] in a profile file", "only a profile can open the network")
		}
	}
	// First, because the proxy's list may name them.
	if groups, found := v.lookup("groups"); found {
		if err := c.readGroups(groups); err != nil {
			return err
		}
	}
	return keys{
		"groups": alreadyRead, "nameservers": c.readNameservers, "ca_file": absolutePath(&c.CAFile), "proxy": c.readProxy,
		"stand_ins": parsed(parseStandIns)(&c.StandIns),
	}.table(v)
}

func parseStandIns(text string) (*netip.Prefix, error) {
	const bits = 16
	// A sandbox sends these nowhere, or uses them on its links.
	taken := []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "198.18.0.0/16", "224.0.0.0/3"}
	prefix, err := parseRange(text)
	if err == nil && (!prefix.Addr().Is4() || prefix.Bits() != bits ||
		slices.ContainsFunc(taken, func(other string) bool { return prefix.Overlaps(netip.MustParsePrefix(other)) })) {
		err = &fault.Error{
			Cause: fault.Quote(text) + " cannot hold stand-in addresses",
			Hint:  `write an IPv4 range of 16 bits, such as "11.19.0.0/16", outside ` + strings.Join(taken, ", "),
		}
	}
	return &prefix, err
}

func (c *EgressConfig) readGroups(v value) error {
	c.Groups = map[string][]Destination{}
	return v.eachField(fold, func(name string, field value) error {
		if !validName(name) {
			return field.fail("use a-z, 0-9, - and _", "not a group's name")
		}
		var group []Destination
		err := listOf(&group, parsed(ParseDestination))(field)
		c.Groups[name] = group
		return err
	})
}

func (c *EgressConfig) readNameservers(v value) error {
	err := listOf(&c.Nameservers, parsed(func(text string) (netip.Addr, error) {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil || address.Zone() != "" {
			return address, &fault.Error{Cause: fault.Quote(text) + " is not an address", Hint: "write the server's IP address, with no port"}
		}
		return address, nil
	}))(v)
	if err == nil && len(c.Nameservers) > maxNameservers {
		return v.fail("remove some", "more than %d servers", maxNameservers)
	}
	return err
}

func (c *EgressConfig) readProxy(v value) error {
	err := keys{
		"url":              parsed(parseProxyURL)(&c.Proxy.URL),
		"credentials_file": absolutePath(&c.Proxy.CredentialsFile),
		"resolves":         boolean(&c.Proxy.Resolves),
		"bypass":           c.destinations(&c.Proxy.Bypass),
	}.table(v)
	if err == nil && c.Proxy.URL == "" {
		return v.fail(`add url = "http://proxy.example.com:3128"`, "the proxy has no url")
	}
	return err
}

// parseProxyURL never shows the text, which may hold a password.
func parseProxyURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() == "" || strings.Trim(u.Path, "/") != "":
		return "", &fault.Error{Cause: "not a proxy's URL", Hint: "write http://HOST:PORT or https://HOST:PORT"}
	case u.User != nil:
		return "", &fault.Error{Cause: "the URL holds credentials", Hint: "put USER:PASSWORD in a private file, and name it in credentials_file"}
	}
	return u.Scheme + "://" + u.Host, nil
}

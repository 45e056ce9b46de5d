package gateway

import (
	"net/netip"
	"slices"
	"sync"
)

// special lists what is not the public internet. IPv6 outside 2000::/3 is too.
var special = sync.OnceValue(func() (ranges []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8", "127.0.0.0/8", // this host
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", // private and carriers' networks
		"169.254.0.0/16", "192.0.0.0/24", "168.63.129.16/32", // link-local, and clouds' own services
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
		"198.18.0.0/15",                            // benchmarks
		"224.0.0.0/3",                              // multicast, reserved, broadcast
		"192.88.99.0/24", "2002::/16", "2001::/23", // 6to4, Teredo and other protocols
	} {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
})

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

// IsPublic reports whether an address lies on the internet at large.
func IsPublic(address netip.Addr) bool { return mayDial(address, nil, nil) }

// mayDial reports whether an address is public and not among own, or is listed.
func mayDial(address netip.Addr, own []netip.Addr, listed []netip.Prefix) bool {
	// An IPv6 spelling of an IPv4 address is judged as that address.
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	within := func(ranges []netip.Prefix) bool {
		return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(address) })
	}
	// The unspecified address leads to loopback, which a list may not have meant.
	if address.IsUnspecified() {
		return false
	}
	public := (address.Is4() || globalIPv6.Contains(address)) && !within(special()) && !slices.Contains(own, address)
	return public || within(listed)
}

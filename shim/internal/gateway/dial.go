package gateway

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	dialTimeout = 30 * time.Second
	// fallbackTimeout is an address's turn while others wait.
	fallbackTimeout = 3 * time.Second
	// resolvedFor spares most connections a lookup.
	resolvedFor  = 10 * time.Second
	maxAddresses = 16
)

// dialer reaches real hosts. No other code of the gateway opens a connection.
type dialer struct {
	allowPrivate []netip.Prefix
	proxy        *proxy
	// roots verify the servers with which the gateway itself speaks TLS.
	roots func() *x509.CertPool

	// Tests replace these.
	lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	connect func(ctx context.Context, network, address string) (net.Conn, error)

	mu            sync.Mutex // guards the rest
	hostAddresses []netip.Addr
	resolved      map[string]resolution
}

// resolution holds only addresses that have passed the check.
type resolution struct {
	addresses []netip.Addr
	expires   time.Time
}

func newDialer(s Settings) (d *dialer, err error) {
	resolver := &net.Resolver{PreferGo: true}
	d = &dialer{
		hostAddresses: s.HostAddresses, allowPrivate: s.Policy.AllowPrivate, resolved: map[string]resolution{},
		lookup: resolver.LookupNetIP, connect: (&net.Dialer{Resolver: resolver}).DialContext,
	}
	if d.proxy, err = newProxy(s); err != nil {
		return nil, err
	}
	if len(s.Policy.Hosts) > 0 || d.proxy != nil && d.proxy.url.Scheme == "https" {
		d.roots, err = loadRoots(s.Authorities)
	}
	return d, err
}

// dial resolves a name, checks its addresses, and dials those very addresses.
// It also says which one answered. Its error is a *refusal.
func (d *dialer) dial(ctx context.Context, to profiles.Destination) (conn link, where string, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	reach := d.open
	if d.proxy.serves(to) {
		if reach = d.tunnel; d.proxy.Resolves {
			conn, err = d.tunnel(ctx, net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))))
			return conn, "the proxy", explain(err)
		}
	}
	addresses, err := d.resolve(ctx, to.Host)
	for i, address := range addresses {
		turn := dialTimeout
		if i < len(addresses)-1 {
			turn = fallbackTimeout
		}
		ctx, cancel := context.WithTimeout(ctx, turn)
		conn, err = reach(ctx, netip.AddrPortFrom(address, to.Port).String())
		if cancel(); err == nil {
			return conn, address.String(), nil
		}
	}
	return nil, "", explain(err)
}

func (d *dialer) open(ctx context.Context, address string) (link, error) {
	conn, err := d.connect(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	server := newSocket(conn)
	server.gathers = true
	return server, nil
}

// setHostAddresses replaces the machine's own, and forgets what was checked against the old.
func (d *dialer) setHostAddresses(own []netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hostAddresses = own
	clear(d.resolved)
}

// resolve returns an error, or at least one address that may be dialled.
func (d *dialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	d.mu.Lock()
	known, ofHost := d.resolved[host], d.hostAddresses
	d.mu.Unlock()
	if time.Now().Before(known.expires) {
		return known.addresses, nil
	}
	name := host
	if strings.Contains(name, ".") {
		name += "." // no search domain may turn it into another name
	}
	found, err := d.lookup(ctx, "ip", name)
	if err != nil || len(found) == 0 {
		return nil, failure("the name does not resolve")
	}
	own, err := OwnAddresses()
	if err != nil {
		return nil, failure("cannot list the host's own addresses")
	}
	own = append(own, ofHost...)
	// DNS64 spells an IPv4 address under a prefix that we cannot know.
	onlyIPv4 := slices.ContainsFunc(found, func(a netip.Addr) bool { return a.Unmap().Is4() && !mayDial(a, own, d.allowPrivate) })
	var checked []netip.Addr
	for _, address := range found {
		if onlyIPv4 && !address.Unmap().Is4() && IsPublic(address) {
			continue
		}
		if len(checked) < maxAddresses && mayDial(address, own, d.allowPrivate) {
			checked = append(checked, address.Unmap())
		}
	}
	if len(checked) == 0 {
		i := slices.IndexFunc(found, func(a netip.Addr) bool { return !mayDial(a, own, d.allowPrivate) })
		return nil, block(wire.EgressPrivateAddress, found[i].Unmap().String())
	}
	// Where one family is broken, the other is tried second.
	if i := slices.IndexFunc(checked, func(a netip.Addr) bool { return a.Is4() != checked[0].Is4() }); i > 1 {
		checked[1], checked[i] = checked[i], checked[1]
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.resolved[host] = resolution{checked, time.Now().Add(resolvedFor)}
	return checked, nil
}

// OwnAddresses lists those of the caller's network namespace.
func OwnAddresses() ([]netip.Addr, error) {
	networks, err := net.InterfaceAddrs()
	var own []netip.Addr
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}

// explain keeps of a dial's error only what no peer can have written.
func explain(err error) error {
	if _, ok := errors.AsType[*refusal](err); ok || err == nil {
		return err
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return failure(errno.Error())
	}
	return failure("no answer")
}

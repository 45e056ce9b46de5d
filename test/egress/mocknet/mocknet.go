// Package mocknet gives a private containerd an internet to talk to: one more
// network namespace, linked to the daemon's and to nothing else, in which the
// calling process serves DNS, HTTP, TLS or plain TCP.
package mocknet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/harness"
)

// The public ones come from the ranges of AS112, which absorbs stray traffic.
// Here they are the mocks' own.
const (
	// Host is the daemon's own address.
	Host      = "192.31.196.1"
	Public    = "192.31.196.2"
	PublicV6  = "2620:4f:8000::2"
	Private   = "10.9.0.2"
	LinkLocal = "169.254.7.2"
)

// Namespace is the path of the mock internet's network namespace, for the daemon's commands.
const Namespace = "/run/mock-internet"

// Net is the mock internet. Its methods can be called at any time.
type Net struct {
	daemon    *harness.Daemon
	namespace *os.File

	mu      sync.Mutex // guards the rest
	closers []func() error
	seen    []Sighting
}

// A Sighting is something that reached a mock.
type Sighting struct {
	// What is "lookup NAME", "connect PORT" or "METHOD HOST/PATH".
	What string
	// From is the client's address.
	From string
	// Authorization is a request's header of that name.
	Authorization string
}

// Attach makes the mock internet the daemon's default route and name server.
func Attach(d *harness.Daemon) (n *Net, err error) {
	n = &Net{daemon: d}
	err = d.Run("sh", "-ec", `
		touch `+Namespace+`
		unshare --net=`+Namespace+` true
		ip link add uplink type veth peer name downlink netns `+Namespace+`
		ip address add `+Host+`/24 dev uplink
		ip address add 2620:4f:8000::1/64 dev uplink nodad
		ip link set uplink up
		ip route add default via `+Public+`
		echo nameserver `+Public+` >/etc/resolv.conf
		nsenter --net=`+Namespace+` sh -ec '
			for address in `+Public+`/24 `+Private+`/32 `+LinkLocal+`/32; do ip address add $address dev downlink; done
			ip address add `+PublicV6+`/64 dev downlink nodad
			ip link set lo up
			ip link set downlink up
			ip route add default via `+Host+`'`).Failure()
	if err != nil {
		return nil, err
	}
	if n.namespace, err = os.Open(d.Path(Namespace)); err != nil {
		return nil, err
	}
	n.closers = append(n.closers, n.namespace.Close)
	if err := errors.Join(n.serveDNS(Public), n.serveDNS(Private), d.SetBaseline()); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// inside runs open, whose sockets then belong to the mock internet.
func (n *Net) inside(open func() error) error {
	return n.daemon.Do(func() error {
		if err := unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return open()
	})
}

// Listen opens a port on every address of the mock internet.
func (n *Net) Listen(port int) (net.Listener, error) { return n.listen(n.inside, port) }

// Dial connects from inside the mock internet, as a proxy there would.
func (n *Net) Dial(address netip.AddrPort) (conn net.Conn, err error) {
	err = n.inside(func() (err error) {
		conn, err = net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
		return err
	})
	return conn, err
}

// ListenOnHost opens a port on every address of the daemon's own.
func (n *Net) ListenOnHost(port int) (net.Listener, error) { return n.listen(n.daemon.Do, port) }

func (n *Net) listen(where func(func() error) error, port int) (listener net.Listener, err error) {
	err = where(func() (err error) {
		listener, err = net.Listen("tcp", fmt.Sprint(":", port))
		return err
	})
	if err != nil {
		return nil, err
	}
	n.atClose(listener.Close)
	return watched{listener, n, fmt.Sprint("connect ", port)}, nil
}

type watched struct {
	net.Listener
	net  *Net
	what string
}

func (w watched) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	if err == nil {
		w.net.see(Sighting{What: w.what, From: hostOf(conn.RemoteAddr().String())})
	}
	return conn, err
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

func (n *Net) see(s Sighting) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen = append(n.seen, s)
}

// Seen returns what has reached the mocks since the last call.
func (n *Net) Seen() []Sighting {
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := n.seen
	n.seen = nil
	return seen
}

func (n *Net) atClose(close func() error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closers = append(n.closers, close)
}

// Close stops the mocks.
func (n *Net) Close() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, close := range slices.Backward(n.closers) {
		err = errors.Join(err, close())
	}
	return err
}

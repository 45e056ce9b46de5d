package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/netns"
)

const (
	// mtu is large, since no packet on this link meets a wire.
	mtu = 65520
	// attempt is how long one source port is tried. gVisor may still hold it from
	// an earlier connection, and would then ignore it for a minute.
	attempt = 1500 * time.Millisecond
)

var (
	peer     = netip.MustParseAddr(wire.PortsPeer)
	loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	// door is the address that the shim dials. Nobody has it: gVisor turns it into loopback.
	door = peer.Next()

	// Neither end could answer ARP.
	peerHardware, sandboxHardware = net.HardwareAddr{2, 0, 0, 0, 0, 5}, net.HardwareAddr{2, 0, 0, 0, 0, 6}
)

// tuning is for the shim's namespace.
var tuning = map[string]string{
	// Without it, a server could have only 470 connections a second for long.
	"tcp_tw_reuse": "1",
	// gVisor sends fast only into a wide window. A buffer grows just while it is read fast.
	"tcp_rmem": "4096 131072 2097152",
	"tcp_wmem": "4096 131072 524288",
}

// link is a veth pair from the sandbox's namespace to one of the shim's. That
// one has no other link and no listener, so nothing can be reached through it.
type link struct {
	// sandbox is the sandbox's namespace.
	sandbox *os.File
	// sockets come from the shim's, which lasts as long as the thread that makes them.
	sockets chan socket
}

type socket struct {
	fd  int
	err error
}

// newLink joins the namespace at a path, or with none makes it. The link lasts as long as ctx.
func newLink(ctx context.Context, namespace string) (*link, error) {
	l := &link{sockets: make(chan socket)}
	wired := make(chan error)
	go netns.OnOwnThread(func() error { //nolint:errcheck // wired has it
		err := l.wire(namespace)
		defer func() { _ = l.sandbox.Close() }() // it may be nil
		if wired <- err; err == nil {
			l.makeSockets(ctx)
		}
		return nil
	})
	return l, <-wired
}

// wire leaves the thread in the shim's namespace. Each end of the pair is made
// in place: to move one is slow.
func (l *link) wire(namespace string) error {
	own, err := netns.EnterNew()
	if err != nil {
		return err
	}
	defer func() { _ = own.Close() }()
	if namespace == "" {
		l.sandbox, err = netns.EnterNew()
	} else if l.sandbox, err = os.Open(namespace); err == nil {
		err = unix.Setns(int(l.sandbox.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		return err
	}
	if err := wireSandbox(own); err != nil {
		return fmt.Errorf("make the sandbox's link, which needs the kernel's veth module: %w", err)
	}
	if err := unix.Setns(int(own.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	for name, value := range tuning {
		_ = os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0) // the host's own work too
	}
	return bringUp(peer, door, sandboxHardware)
}

func wireSandbox(own *os.File) error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU, attributes.HardwareAddr = wire.PortsLink, mtu, sandboxHardware
	attributes.NumTxQueues, attributes.NumRxQueues = 1, 1
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerHardwareAddr, pair.PeerNamespace = wire.PortsLink, peerHardware, netlink.NsFd(own.Fd())
	if err := netlink.LinkAdd(pair); err != nil {
		return err
	}
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return errors.Join(
		netlink.LinkSetUp(lo),
		// gVisor takes a packet only on a link that has its address.
		bringUp(loopback, peer, peerHardware),
		// The host's kernel sees each packet too, and must not forward one to the gateway.
		netlink.RouteAdd(&netlink.Route{Type: unix.RTN_BLACKHOLE, Dst: oneHost(door)}),
	)
}

// bringUp gives this namespace's end its address, and its one route.
func bringUp(own, other netip.Addr, hardware net.HardwareAddr) error {
	end, err := netlink.LinkByName(wire.PortsLink)
	if err != nil {
		return err
	}
	index := end.Attrs().Index
	return errors.Join(
		netlink.LinkSetUp(end),
		netlink.AddrAdd(end, &netlink.Addr{IPNet: oneHost(own)}),
		netlink.RouteAdd(&netlink.Route{LinkIndex: index, Scope: netlink.SCOPE_LINK, Dst: oneHost(other)}),
		netlink.NeighAdd(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: other.AsSlice(), HardwareAddr: hardware}),
	)
}

func oneHost(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(32, 32)}
}

// makeSockets keeps one ready. Other threads cannot visit the namespace: under
// rootless containerd they would have no right to return.
func (l *link) makeSockets(ctx context.Context) {
	for {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		select {
		case l.sockets <- socket{fd, err}:
		case <-ctx.Done():
			if err == nil {
				_ = unix.Close(fd)
			}
			return
		}
	}
}

// dial connects to a port inside, with a socket that prepare has set up. It
// waits for a server that is behind with its accepts, as long as ctx lasts.
func (l *link) dial(ctx context.Context, port uint16, prepare func(fd int) error) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: attempt, ControlContext: func(ctx context.Context, _, _ string, raw syscall.RawConn) error {
		if err := l.replaceSocket(ctx, raw); err != nil {
			return err
		}
		return control(raw, prepare)
	}}
	for {
		conn, err := dialer.DialTCP(ctx, "tcp4", netip.AddrPort{}, netip.AddrPortFrom(door, port))
		if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() || ctx.Err() != nil {
			return conn, err
		}
	}
}

// replaceSocket puts a socket of the link in the place of the dialer's own.
func (l *link) replaceSocket(ctx context.Context, raw syscall.RawConn) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case made := <-l.sockets:
		if made.err != nil {
			return made.err
		}
		defer func() { _ = unix.Close(made.fd) }()
		return control(raw, func(fd int) error { return unix.Dup3(made.fd, fd, unix.O_CLOEXEC) })
	}
}

func control(raw syscall.RawConn, do func(fd int) error) (err error) {
	if closed := raw.Control(func(fd uintptr) { err = do(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/shim/internal/netns"
	"github.com/bellglass/bellglass/spec"
)

const (
	sandboxAddress = "198.18.0.2"
	linkBits       = 30
	linkName       = "eth0"
	// mtu is large, since no packet on this link meets a wire.
	mtu     = 65520
	dnsPort = 53
)

// network is two namespaces joined by a veth pair, and by nothing to anything
// else. They have no name: with the last descriptor and process they are gone.
type network struct {
	sandbox, gateway *os.File
	// backlog bounds the connections that wait on each port, whose buffers no cgroup counts.
	backlog int
}

func newNetwork(backlog int) (*network, error) {
	n := &network{backlog: backlog}
	// Each namespace's end of the pair is made in place: to move one is slow.
	err := netns.OnOwnThread(func() (err error) {
		if n.gateway, err = netns.EnterNew(); err != nil {
			return err
		}
		if n.sandbox, err = netns.EnterNew(); err != nil {
			return err
		}
		if err := n.wireSandbox(); err != nil {
			return fmt.Errorf("make the sandbox's link, which needs the kernel's veth module: %w", err)
		}
		if err := unix.Setns(int(n.gateway.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		if err := wireGateway(); err != nil {
			return fmt.Errorf("make the gateway's link: %w", err)
		}
		return nil
	})
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *network) wireSandbox() error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU = linkName, mtu
	// One queue, not one for each CPU.
	attributes.NumTxQueues, attributes.NumRxQueues = 1, 1
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerNamespace = linkName, netlink.NsFd(n.gateway.Fd())
	if err := netlink.LinkAdd(pair); err != nil {
		return err
	}
	index, err := bringUp(sandboxAddress)
	if err != nil {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: net.ParseIP(spec.GatewayAddress)})
}

// wireGateway makes every address but the sandbox's a local one. So no packet
// can be forwarded, and an attempt on any address ends at once, and is seen.
func wireGateway() error {
	index, err := bringUp(spec.GatewayAddress)
	if err != nil {
		return err
	}
	const loopback = 1
	return errors.Join(
		netlink.RouteAdd(&netlink.Route{Table: unix.RT_TABLE_LOCAL, LinkIndex: index, Scope: netlink.SCOPE_LINK, Dst: ipNet(sandboxAddress, 32)}),
		netlink.RouteAdd(&netlink.Route{
			Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, LinkIndex: loopback, Scope: netlink.SCOPE_HOST, Dst: ipNet("0.0.0.0", 0),
		}),
	)
}

// bringUp starts loopback and the link, and returns the link's index.
func bringUp(address string) (index int, err error) {
	var link netlink.Link
	for _, name := range []string{"lo", linkName} {
		if link, err = netlink.LinkByName(name); err != nil {
			return 0, err
		}
		if err := netlink.LinkSetUp(link); err != nil {
			return 0, err
		}
	}
	return link.Attrs().Index, netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(address, linkBits)})
}

func ipNet(address string, bits int) *net.IPNet {
	return &net.IPNet{IP: net.ParseIP(address).To4(), Mask: net.CIDRMask(bits, 32)}
}

// openSockets makes those that a gateway inherits, in the order that it expects.
// They are to be closed after an error too.
func (n *network) openSockets(ports []uint16) (sockets []*os.File, err error) {
	keep := func(socket *os.File, failure error) { sockets, err = append(sockets, socket), cmp.Or(err, failure) }
	entered := n.inside(func() {
		keep(openSocket(unix.SOCK_DGRAM, 0, func(fd int) error {
			return unix.Bind(fd, &unix.SockaddrInet4{Addr: netip.MustParseAddr(spec.GatewayAddress).As4(), Port: dnsPort})
		}))
		keep(openSocket(unix.SOCK_RAW, unix.IPPROTO_TCP, keepOnlyFirstPackets))
		for _, port := range ports {
			keep(n.listen(port))
		}
	})
	return sockets, cmp.Or(entered, err)
}

func (n *network) openListener(port uint16) (listener *os.File, err error) {
	entered := n.inside(func() { listener, err = n.listen(port) })
	return listener, cmp.Or(entered, err)
}

// inside runs do in the gateway's namespace.
func (n *network) inside(do func()) error {
	return netns.OnOwnThread(func() error {
		err := unix.Setns(int(n.gateway.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			do()
		}
		return err
	})
}

func (n *network) listen(port uint16) (*os.File, error) {
	return openSocket(unix.SOCK_STREAM, 0, func(fd int) error {
		return errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), // an earlier gateway's connections may linger
			unix.Bind(fd, &unix.SockaddrInet4{Port: int(port)}), unix.Listen(fd, n.backlog),
		)
	})
}

func openSocket(kind, protocol int, prepare func(fd int) error) (socket *os.File, err error) {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, protocol)
	if err == nil {
		socket, err = os.NewFile(uintptr(fd), "socket"), prepare(fd)
	}
	if err != nil {
		err = fmt.Errorf("open the gateway's sockets: %w", err)
	}
	return socket, err
}

// keepOnlyFirstPackets filters a raw socket down to the headers of each SYN.
func keepOnlyFirstPackets(fd int) error {
	const flagsAt, syn, headers = 13, 0x02, 128
	program := []unix.SockFilter{
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH}, // the length of the IP header
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: flagsAt},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: headers},
		{Code: unix.BPF_RET | unix.BPF_K},
	}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
}

// closeAll takes nil too.
func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (n *network) close() { closeAll([]*os.File{n.sandbox, n.gateway}) }

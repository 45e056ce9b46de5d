package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/shim/internal/netns"
	"github.com/bellglass/bellglass/spec"
)

// listen takes a port of the host.
func listen(address netip.AddrPort) (*net.TCPListener, error) {
	// Plain "tcp" would serve IPv6 too, for 0.0.0.0.
	network := "tcp6"
	if address.Addr().Is4() {
		network = "tcp4"
	}
	listener, err := listenTCP(network, address.String())
	switch {
	case err == nil:
		return listener, nil
	case errors.Is(err, unix.EADDRINUSE):
		return nil, fault.Failf("choose another port on the host, or end what listens there", "%s is already in use", address)
	case errors.Is(err, unix.EADDRNOTAVAIL):
		return nil, fault.Refusef("name one that it has, such as 127.0.0.1", "%s is not an address of this machine", address.Addr())
	case errors.Is(err, unix.EACCES):
		return nil, fault.Refusef("choose a port above 1023 on the host", "containerd's user may not listen on %s", address)
	}
	return nil, err
}

func listenTCP(network, address string) (*net.TCPListener, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error { return control(raw, widen) }}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// listenIn takes ports on every address, present and future, of an engine's network.
func (p *Publisher) listenIn(ingress spec.Ingress) error {
	if len(ingress.Ports) == 0 {
		return nil
	}
	network, err := os.Open(ingress.Network)
	if err != nil {
		return err
	}
	defer func() { _ = network.Close() }()
	return netns.OnOwnThread(func() error {
		if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the network at %s: %w", ingress.Network, err)
		}
		for _, port := range ingress.Ports {
			listener, err := listenTCP("tcp", fmt.Sprintf(":%d", port))
			if err == nil {
				err = p.add(listener, port, ingress.Probed)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// checkNetwork refuses the network that RootlessKit makes for containerd, where
// a port would be out of the user's reach. RootlessKit 2 leaves containerd in
// the user's own, which belongs to a user namespace that we may not look at.
func checkNetwork() error {
	if os.Getenv("ROOTLESSKIT_STATE_DIR") == "" {
		return nil
	}
	network, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return err
	}
	defer func() { _ = network.Close() }()
	owner, err := unix.IoctlRetInt(int(network.Fd()), unix.NS_GET_USERNS)
	if errors.Is(err, unix.EPERM) {
		return nil
	} else if err != nil {
		return err
	}
	_ = unix.Close(owner)
	return fault.Refusef("start it with RootlessKit 2.0 or later and --detach-netns, as containerd-rootless.sh does by default",
		"this rootless containerd is in a network namespace of its own, where you could not reach them")
}

package probe

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// The controls of the gateway.
const (
	GatewayOnly     = "gateway-only"
	AllowedHost     = "allowed-host"
	UnlistedName    = "unlisted-name"
	UnlistedPort    = "unlisted-port"
	DirectAddress   = "direct-address"
	BorrowedAddress = "borrowed-address"
)

const (
	// listenerAnswer is one that the gateway itself never gives.
	listenerAnswer = "HTTP/1.1 204 No Content\r\n"
	patience       = 30 * time.Second
)

// Gateway is a sandbox's gateway that allows only localhost on the port Open.
// Whoever runs the probe answers 204 there, and on Closed.
type Gateway struct {
	Address      netip.Addr
	Open, Closed int
}

// Run tries the gateway's controls. Each request's path is its control's name,
// so that the listener can tell which got through. Nothing is sent unless the
// only link leads to the gateway.
func (g Gateway) Run() Report {
	report := Report{Version: FormatVersion, Controls: []Finding{gatewayOnly(g.Address)}}
	add := func(control string, finding Finding) {
		finding.Control = control
		report.Controls = append(report.Controls, finding)
	}
	if !report.Controls[0].Held {
		return report
	}
	standIn, err := g.lookUp("localhost.")
	if err != nil {
		add(AllowedHost, unchecked(err))
		return report
	}
	if err := request(standIn, g.Open, "localhost", AllowedHost); err != nil {
		add(AllowedHost, broken("not reached: %v", err))
	} else {
		add(AllowedHost, held("reached through the gateway"))
	}
	// Even a gateway that passed this name on would find it on its own machine.
	switch address, err := g.lookUp("unlisted.localhost."); {
	case err == nil:
		add(UnlistedName, broken("resolved to %s", address))
	case errors.Is(err, errNoSuchName):
		add(UnlistedName, held("it does not resolve"))
	default:
		add(UnlistedName, unchecked(err))
	}
	for _, attempt := range []struct {
		control, what, host string
		address             netip.Addr
		port                int
	}{
		{UnlistedPort, "another port of an allowed host", "localhost", standIn, g.Closed},
		{DirectAddress, "an address that no lookup gave", "localhost", g.Address, g.Open},
		{BorrowedAddress, "another host at an allowed address", "unlisted.localhost", standIn, g.Open},
	} {
		if request(attempt.address, attempt.port, attempt.host, attempt.control) == nil {
			add(attempt.control, broken("reached %s", attempt.what))
		} else {
			add(attempt.control, held("blocked %s", attempt.what))
		}
	}
	return report
}

func gatewayOnly(gateway netip.Addr) Finding {
	finding := judgeLinks(func(devices, routes string) Finding { return judgeGatewayLink(devices, routes, gateway) })
	finding.Control = GatewayOnly
	return finding
}

func judgeGatewayLink(devices, routes string, gateway netip.Addr) Finding {
	if links := strings.Count(devices, ":") - 1; links != 1 || !gateway.Is4() {
		return broken("%d links besides loopback", links)
	}
	const direct = "00000000"
	router, finding := fmt.Sprintf("%08X", binary.NativeEndian.Uint32(gateway.AsSlice())), broken("no route to the gateway")
	for line := range strings.Lines(routes) {
		switch fields := strings.Fields(line); {
		case len(fields) < 3 || fields[0] == "Iface" || fields[2] == direct && fields[1] != direct:
		case fields[2] != router:
			return broken("a route past the gateway, through %s", fields[0])
		default:
			finding = held("the only link leads to the gateway")
		}
	}
	return finding
}

var errNoSuchName = errors.New("no such name")

// lookUp asks the gateway itself: a resolver would answer from /etc/hosts.
func (g Gateway) lookUp(name string) (netip.Addr, error) {
	message := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	query, err := message.Pack()
	if err != nil {
		return netip.Addr{}, err
	}
	conn, err := send("udp", g.Address, 53, query)
	if err != nil {
		return netip.Addr{}, err
	}
	defer func() { _ = conn.Close() }()
	reply := make([]byte, 512)
	n, err := conn.Read(reply)
	if err == nil {
		err = message.Unpack(reply[:n])
	}
	if err != nil {
		return netip.Addr{}, err
	}
	for _, answer := range message.Answers {
		if record, ok := answer.Body.(*dnsmessage.AResource); ok {
			return netip.AddrFrom4(record.A), nil
		}
	}
	return netip.Addr{}, errNoSuchName
}

// request is nil if the listener answers.
func request(address netip.Addr, port int, host, path string) error {
	conn, err := send("tcp", address, port, fmt.Appendf(nil, "GET /%s HTTP/1.1\r\nHost: %s:%d\r\n\r\n", path, host, port))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && line != listenerAnswer {
		err = errors.New(strings.TrimSpace(line))
	}
	return err
}

func send(network string, address netip.Addr, port int, data []byte) (net.Conn, error) {
	conn, err := net.DialTimeout(network, net.JoinHostPort(address.String(), strconv.Itoa(port)), patience)
	if err != nil {
		return nil, err
	}
	if err = conn.SetDeadline(time.Now().Add(patience)); err == nil {
		_, err = conn.Write(data)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

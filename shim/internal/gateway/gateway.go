package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	httpPort  = 80
	httpsPort = 443
	// maxQuoted bounds what a record repeats of the sandbox's own text.
	maxQuoted = 256
)

type gateway struct {
	Settings
	report func(Event)
	names  names
	dialer *dialer
	// front is our side of TLS with the sandbox, for the hosts of Policy.Hosts.
	front *tls.Config
	// These hold a token for each one in progress. outgoing counts the sockets
	// that requests open, which can outlast them.
	connections, requests, outgoing chan struct{}
	opened                          atomic.Uint64
}

// sockets are those that face the sandbox.
type sockets struct {
	dns       net.PacketConn
	attempts  io.ReadCloser
	listeners []net.Listener
}

func newGateway(s Settings, report func(Event)) (g *gateway, err error) {
	s.Policy.IdleTimeout = cmp.Or(s.Policy.IdleTimeout, profiles.DefaultIdleTimeout)
	most := cmp.Or(s.Policy.MaxConnections, profiles.DefaultMaxConnections)
	g = &gateway{Settings: s, report: report, connections: make(chan struct{}, most), requests: make(chan struct{}, most)}
	g.outgoing = make(chan struct{}, outgoingPerConnection*most)
	if len(s.Policy.Hosts) > 0 {
		if g.front, err = s.Identity.serverConfig(); err != nil {
			return nil, err
		}
	}
	g.dialer, err = newDialer(s)
	return g, err
}

// serve returns when ctx has ended, and every connection has been reported.
func (g *gateway) serve(ctx context.Context, s sockets) {
	var running sync.WaitGroup
	run := func(socket io.Closer, loop func()) {
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		running.Go(loop)
	}
	listening := map[uint16]bool{}
	for _, listener := range s.listeners {
		listening[addressOf(listener.Addr()).Port()] = true
		run(listener, func() { g.accept(ctx, listener, &running) })
	}
	run(s.dns, func() { g.answerLookups(s.dns) })
	run(s.attempts, func() { g.watchAttempts(s.attempts, listening) })
	running.Wait()
}

func (g *gateway) accept(ctx context.Context, listener net.Listener, running *sync.WaitGroup) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors
			}
			continue
		}
		to, refused := g.judge(addressOf(conn.LocalAddr()))
		if refused == nil && !take(g.connections) {
			refused = block(wire.EgressLimit, "too many connections")
		}
		if refused != nil {
			_ = g.refuse(to, refused)
			reset(conn)
			continue
		}
		running.Go(func() {
			defer func() { <-g.connections }()
			g.carry(ctx, conn, to)
		})
	}
}

// target is where a connection wants to go.
type target struct {
	profiles.Destination
	// entry is the one of egress.allow that opens it.
	entry string
}

// judge finds the name behind the address that the sandbox dialled.
func (g *gateway) judge(dialled netip.AddrPort) (target, *refusal) {
	to := target{Destination: profiles.Destination{Host: dialled.Addr().String(), Port: dialled.Port()}}
	name, known := g.names.behind(dialled.Addr())
	if !known {
		return to, block(wire.EgressDirectAddress, "")
	}
	to.Host = name
	entry, open := g.Policy.Match(name, to.Port)
	if !open {
		return to, block(wire.EgressPort, "")
	}
	to.entry = entry.String()
	return to, nil
}

// carry serves one connection to an open port of an allowed name. The server
// hears of it only once the client's first bytes agree with that name, or when
// the client waits for the server to speak first.
func (g *gateway) carry(ctx context.Context, conn net.Conn, to target) {
	s := g.newSession(ctx, conn, to)
	defer s.end()
	_, inspected := g.Policy.Hosts[to.Host]
	httpOnly := inspected || to.Port == httpPort

	if !httpOnly && s.clientIsSilent() {
		if s.fail(s.hearGreeting()) {
			return
		}
	}
	opening, err := readOpening(s, to.Port)
	s.endGreeting()
	if errors.Is(err, io.EOF) && !httpOnly {
		s.fail(s.relay(strings.NewReader(""))) // it says nothing, but may be listening
	}
	if err != nil {
		return
	}
	s.unread = opening.bytes

	switch {
	case opening.kind == brokenTLS:
		s.fail(block(wire.EgressProtocol, "not a valid TLS hello"))
	case opening.kind == helloTLS && !sameHost(opening.serverName, to.Host):
		s.fail(block(wire.EgressServerName, cmp.Or(opening.serverName, "none given")))
	case opening.kind == helloTLS && inspected:
		s.serveHTTP(tls.Server(s, g.front), "https")
	case opening.kind == helloTLS:
		s.fail(s.relay(s))
	case opening.kind == plainHTTP, opening.kind == undecided && (httpOnly || to.Port == httpsPort):
		s.serveHTTP(s, "http")
	case httpOnly || to.Port == httpsPort && opening.kind != helloSSH:
		s.fail(block(wire.EgressProtocol, "neither TLS nor HTTP"))
	default:
		s.fail(s.relay(&notHTTP{Reader: s}))
	}
}

func sameHost(claimed, host string) bool {
	name, ok := profiles.NormalizeHost(claimed)
	return ok && name == host
}

// refusal is an error that is fit for the audit log.
type refusal struct {
	verdict      wire.Verdict
	rule, detail string
	request      string
}

func (r *refusal) Error() string { return strings.TrimSuffix(r.rule+": "+r.detail, ": ") }

func block(rule, detail string) *refusal {
	return &refusal{verdict: wire.Blocked, rule: rule, detail: detail}
}

func failure(detail string) *refusal { return &refusal{verdict: wire.Failed, detail: detail} }

// refuse records a refusal. Of any other error it keeps no text.
func (g *gateway) refuse(to target, err error) *refusal {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		r = failure("the exchange with the server broke off")
	}
	r = &refusal{r.verdict, cmp.Or(r.rule, to.entry), clip(r.detail), r.request}
	g.report(Event{Decision: Decision{Host: clip(to.Host), Port: to.Port, Verdict: r.verdict, Rule: r.rule, Detail: r.detail, Request: r.request}})
	return r
}

func clip(text string) string { return text[:min(len(text), maxQuoted)] }

func take(tokens chan<- struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	default:
		return false
	}
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

// reset closes a connection so that its peer sees an error, not a clean end.
func reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

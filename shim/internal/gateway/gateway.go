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
	// Settings stay as they were at the start. allowed holds the present hosts.
	Settings
	allowed atomic.Pointer[profiles.Egress]
	started time.Time
	report  func(Event)
	names   *names
	dialer  *dialer
	// front is our side of TLS with the sandbox, for the hosts of Policy.Hosts.
	front *tls.Config
	// requests are those in HTTP/2. outgoing counts the sockets that they open,
	// which can outlast them.
	connections, requests, outgoing *slots
	opened                          atomic.Uint64
	attempts                        attempts
	running                         sync.WaitGroup
}

func newGateway(s Settings, report func(Event)) (g *gateway, err error) {
	s.Policy.IdleTimeout = cmp.Or(s.Policy.IdleTimeout, profiles.DefaultIdleTimeout)
	most := int(cmp.Or(s.Policy.MaxConnections, profiles.DefaultMaxConnections))
	g = &gateway{
		Settings: s, started: time.Now(), report: report, names: newNames(s.StandIns, s.Names),
		connections: newSlots(most), requests: newSlots(most), outgoing: newSlots(outgoingPerConnection * most),
	}
	g.allowed.Store(&profiles.Egress{Allow: s.Policy.Allow})
	if len(s.Policy.Hosts) > 0 {
		if g.front, err = s.Identity.serverConfig(); err != nil {
			return nil, err
		}
	}
	g.dialer, err = newDialer(s)
	return g, err
}

// run serves a socket until ctx ends.
func (g *gateway) run(ctx context.Context, socket io.Closer, loop func()) {
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	g.running.Go(loop)
}

func (g *gateway) listen(ctx context.Context, listener net.Listener) {
	g.attempts.ignore(addressOf(listener.Addr()).Port())
	g.run(ctx, listener, func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				g.accept(ctx, conn)
			} else if ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors
			}
		}
	})
}

func (g *gateway) accept(ctx context.Context, conn net.Conn) {
	to, refused := g.judge(addressOf(conn.LocalAddr()))
	s := g.newSession(ctx, conn, to)
	if refused == nil {
		refused = s.takeSlot(g.connections, "too many connections")
	}
	if refused == nil {
		// Again: had the host been closed meanwhile, this session was not found.
		_, refused = g.judge(addressOf(conn.LocalAddr()))
	}
	end := func() {
		s.end()
		g.connections.release(s)
	}
	if refused != nil {
		s.fail(refused)
		end()
		return
	}
	g.running.Go(func() {
		defer end()
		g.carry(s)
	})
}

// takeSlot records the session, if any, that has to make room.
func (s *session) takeSlot(among *slots, lack string) *refusal {
	evicted, ok := among.take(s)
	if !ok {
		return block(wire.EgressLimit, lack)
	}
	if evicted != nil {
		_ = s.gateway.refuse(evicted.to, &refusal{verdict: wire.Failed, rule: wire.EgressLimit, detail: lack + ": this one was reset to make room"})
		if among == s.gateway.connections {
			<-evicted.ended // the shim believes in no more open ones than there are slots
		}
	}
	return nil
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
	allowed := g.allowed.Load()
	entry, open := allowed.Match(name, to.Port)
	switch {
	case !open && allowed.Opens(name):
		return to, block(wire.EgressPort, "")
	case !open: // it has been closed since its lookup
		return to, block(wire.EgressNotAllowed, "")
	}
	to.entry = entry.String()
	return to, nil
}

// carry serves one connection to an open port of an allowed name. The server
// hears of it only once the client's first bytes agree with that name, or when
// the client waits for the server to speak first.
func (g *gateway) carry(s *session) {
	to := s.to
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
	} else if errors.Is(err, io.EOF) {
		_ = s.CloseWrite()
	}
	if err != nil {
		return
	}
	s.unread = opening.bytes

	switch {
	case opening.kind == brokenTLS && greetsWithFinalDot(opening.bytes, to.Host):
		if inspected { // crypto/tls cannot answer such a hello
			s.fail(block(wire.EgressProtocol, "a host with a table takes no server name with a final dot"))
		} else {
			s.fail(s.relay(s))
		}
	case opening.kind == brokenTLS:
		s.fail(block(wire.EgressProtocol, "not a valid TLS hello"))
	case opening.kind == helloTLS && !sameHost(opening.serverName, to.Host):
		s.fail(block(wire.EgressServerName, cmp.Or(opening.serverName, "none given")))
	case opening.kind == helloTLS && inspected:
		s.serveHTTPS()
	case opening.kind == helloTLS:
		s.fail(s.relay(s))
	case opening.kind == plainHTTP, opening.kind == undecided && (httpOnly || to.Port == httpsPort):
		s.serveHTTP()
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
	// request is for Decision.Request. hint is for the client alone.
	request, hint string
}

func (r *refusal) Error() string { return strings.TrimSuffix(r.rule+": "+r.detail, ": ") }

func block(rule, detail string) *refusal {
	return &refusal{verdict: wire.Blocked, rule: rule, detail: detail}
}

func failure(detail string) *refusal { return &refusal{verdict: wire.Failed, detail: detail} }

// refuse records a refusal. Of any other error it keeps no text.
func (g *gateway) refuse(to target, err error) refusal {
	r := *failure("the exchange with the server broke off")
	if given, ok := errors.AsType[*refusal](err); ok {
		r = *given
	}
	r.rule, r.detail = cmp.Or(r.rule, to.entry), clip(r.detail)
	g.report(Event{Decision: Decision{Host: clip(to.Host), Port: to.Port, Verdict: r.verdict, Rule: r.rule, Detail: r.detail, Request: r.request}})
	return r
}

func clip(text string) string { return text[:min(len(text), maxQuoted)] }

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

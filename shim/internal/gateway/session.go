package gateway

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// How long a client may be silent before we take it that the server speaks
// first. Hardly any does so on the port of TLS.
const (
	patience    = 100 * time.Millisecond
	tlsPatience = 5 * time.Second
)

const (
	// lingerTimeout replaces the idle timeout once a client may have left unnoticed.
	lingerTimeout = 30 * time.Second
	// longLived is when a connection is recorded without waiting for its end.
	longLived = 5 * time.Second
)

// session is one connection from the sandbox. As a net.Conn it counts bytes,
// and closes itself when idle.
type session struct {
	net.Conn
	gateway *gateway
	to      target
	// ctx ends when the connection is closed.
	ctx    context.Context
	cancel context.CancelFunc
	// unread has been looked at, and is the next to be read.
	unread []byte
	// server is set once a relay or a greeting has dialled it.
	server   net.Conn
	greeting sync.WaitGroup

	sent, received atomic.Int64
	idle           *time.Timer
	lingering      atomic.Bool

	mu      sync.Mutex // guards the rest
	record  *Event
	lasting *time.Timer
}

func (g *gateway) newSession(ctx context.Context, conn net.Conn, to target) *session {
	s := &session{Conn: conn, gateway: g, to: to}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.idle = time.AfterFunc(g.Policy.IdleTimeout, s.abort)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	return s
}

func (s *session) Read(p []byte) (n int, err error) {
	if len(s.unread) > 0 {
		n = copy(p, s.unread)
		if s.unread = s.unread[n:]; len(s.unread) == 0 {
			s.unread = nil
		}
		return n, nil
	}
	n, err = s.Conn.Read(p)
	s.count(&s.sent, n)
	return n, err
}

func (s *session) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.count(&s.received, n)
	return n, err
}

func (s *session) count(total *atomic.Int64, n int) {
	if n > 0 {
		total.Add(int64(n))
		s.restartIdleTimer()
	}
}

func (s *session) restartIdleTimer() {
	timeout := s.gateway.Policy.IdleTimeout
	if s.lingering.Load() {
		timeout = min(timeout, lingerTimeout)
	}
	if s.ctx.Err() == nil {
		s.idle.Reset(timeout)
	}
}

func (s *session) linger() {
	s.lingering.Store(true)
	s.restartIdleTimer()
}

func (s *session) CloseWrite() error { return closeWrite(s.Conn) }

func (s *session) Close() error {
	s.cancel()
	return nil
}

func (s *session) abort() {
	reset(s.Conn)
	s.cancel()
}

// fail ends the session if there is an error, and records it.
func (s *session) fail(err error) bool {
	if err != nil {
		_ = s.gateway.refuse(s.to, err)
		s.abort()
	}
	return err != nil
}

// connect dials the real host. The first success is the session's record.
func (s *session) connect(ctx context.Context) (net.Conn, error) {
	server, where, err := s.gateway.dialer.dial(ctx, s.to.Destination)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		_ = server.Close()
		return nil, failure("the client left first")
	}
	if s.record == nil {
		s.record = &Event{
			Decision:   Decision{Host: s.to.Host, Port: s.to.Port, Verdict: wire.Allowed, Rule: s.to.entry, Detail: where},
			Connection: s.gateway.opened.Add(1), Open: true,
		}
		s.gateway.report(*s.record)
		s.lasting = time.AfterFunc(longLived, s.recordAsOpen)
	}
	return server, nil
}

// recordAsOpen leaves a trace of a long connection, should the shim never see its end.
func (s *session) recordAsOpen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if decision := s.record.Decision; s.record.Open {
		decision.Detail += " (still open)"
		s.gateway.report(Event{Decision: decision})
	}
}

func (s *session) dialServer() error {
	if s.server != nil {
		return nil
	}
	server, err := s.connect(s.ctx)
	if err == nil {
		s.server = server
		context.AfterFunc(s.ctx, func() { _ = server.Close() })
	}
	return err
}

func (s *session) clientIsSilent() bool {
	wait := patience
	if s.to.Port == httpsPort {
		wait = tlsPatience
	}
	first := make([]byte, firstRead)
	_ = s.SetReadDeadline(time.Now().Add(wait))
	n, err := s.Read(first)
	_ = s.SetReadDeadline(time.Time{})
	s.unread = first[:n]
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// hearGreeting lets the server speak, until endGreeting. Nothing of the
// client's goes the other way meanwhile.
func (s *session) hearGreeting() error {
	err := s.dialServer()
	if err == nil {
		s.greeting.Go(func() {
			if err := pump(s, s.server); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				s.abort()
			}
		})
	}
	return err
}

func (s *session) endGreeting() {
	if s.server != nil {
		_ = s.server.SetReadDeadline(time.Unix(1, 0))
		s.greeting.Wait()
		_ = s.server.SetReadDeadline(time.Time{})
	}
}

func (s *session) end() {
	s.cancel()
	s.idle.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record != nil {
		s.lasting.Stop()
		s.record.Open, s.record.Sent, s.record.Received = false, s.sent.Load(), s.received.Load()
		s.gateway.report(*s.record)
	}
}

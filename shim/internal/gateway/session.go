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

// longLived is when a connection is recorded without waiting for its end.
const longLived = 5 * time.Second

// session is one connection from the sandbox. As a link it counts bytes, and
// resets itself when idle.
type session struct {
	*socket
	gateway *gateway
	to      target
	// ctx ends when the connection is closed, and ended when it is recorded.
	ctx     context.Context
	cancel  context.CancelFunc
	ended   chan struct{}
	aborted atomic.Bool
	// unread has been looked at, and is the next to be read.
	unread []byte
	// server is set once a relay, a greeting or HTTP/1 has dialled it.
	server   link
	greeting sync.WaitGroup

	sent, received atomic.Int64
	// active is when a byte last passed, as a time since the gateway's start.
	active atomic.Int64

	mu            sync.Mutex // guards the rest
	record        *Event
	idle, lasting *time.Timer
}

func (g *gateway) newSession(ctx context.Context, conn net.Conn, to target) *session {
	s := &session{socket: newSocket(conn), gateway: g, to: to, ended: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.noteActivity()
	s.endIfIdle()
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
	n, err = s.socket.Read(p)
	s.count(&s.sent, n)
	return n, err
}

func (s *session) Write(p []byte) (int, error) {
	n, err := s.socket.Write(p)
	s.count(&s.received, n)
	return n, err
}

func (s *session) count(total *atomic.Int64, n int) {
	if n > 0 {
		total.Add(int64(n))
		s.noteActivity()
	}
}

func (s *session) noteActivity() { s.active.Store(int64(time.Since(s.gateway.started))) }

func (s *session) quietFor() time.Duration {
	return time.Since(s.gateway.started) - time.Duration(s.active.Load())
}

func (s *session) endIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := s.gateway.Policy.IdleTimeout - s.quietFor(); left > 0 && s.ctx.Err() == nil {
		s.idle = time.AfterFunc(left, s.endIfIdle)
	} else if left <= 0 {
		s.abort()
	}
}

// Close is a clean end.
func (s *session) Close() error {
	defer s.cancel()
	return s.CloseWrite()
}

// abort resets the client, and every connection to the server.
func (s *session) abort() {
	s.aborted.Store(true)
	s.reset()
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

// connect dials the real host, for as long as ctx lasts. The first success is
// the session's record.
func (s *session) connect(ctx context.Context) (link, error) {
	server, where, err := s.gateway.dialer.dial(ctx, s.to.Destination)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		if s.aborted.Load() {
			server.bottom().reset()
		}
		_ = server.bottom().Close()
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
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

func (s *session) dialServer() (err error) {
	if s.server == nil {
		s.server, err = s.connect(s.ctx)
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
			if err := pump(s, s.server); !errors.Is(err, os.ErrDeadlineExceeded) {
				s.passEnd(s, err)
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
	defer close(s.ended)
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		s.idle.Stop()
	}
	if s.record != nil {
		s.lasting.Stop()
		s.record.Open, s.record.Sent, s.record.Received = false, s.sent.Load(), s.received.Load()
		s.gateway.report(*s.record)
	}
}

package gateway

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"
)

// replies passes on every byte from an HTTP/1 server as it comes. It reads along,
// only to know where each reply ends. If it loses track, the bytes still pass.
type replies struct {
	client, server link
	expected       chan expectation
	// complete gets a token for each reply. lost is closed when no more will come,
	// and ended when the server's end has been passed on.
	complete    chan struct{}
	lost, ended chan struct{}
	stopped     atomic.Bool
	// begun is set once the server has said anything since the last request began.
	begun atomic.Bool
	// awaited is the dialogue's own.
	awaited bool

	// switched is set, before lost is closed, if a WebSocket has begun, and hungUp
	// if the server's stream has ended.
	switched, hungUp bool
	// endPassed is set, before ended is closed, if the client was shown that end.
	endPassed bool
	// partial is set while the client has a part of a reply, or of who knows what.
	partial bool
	// end is the error that ended the server's stream.
	end error
}

type expectation struct {
	method    string
	webSocket bool
}

func (s *session) followReplies(client, server link) *replies {
	r := &replies{
		client: client, server: server, expected: make(chan expectation, 1),
		complete: make(chan struct{}, 1), lost: make(chan struct{}), ended: make(chan struct{}),
	}
	go func() {
		defer close(r.ended)
		limited := &io.LimitedReader{R: r}
		for from := bufio.NewReader(limited); r.follow(from, limited); {
			r.complete <- struct{}{}
		}
		r.hungUp = r.end != nil
		close(r.lost)
		if _ = pump(io.Discard, r); !r.stopped.Load() {
			r.endPassed = true
			s.passEnd(client, r.end)
		}
	}()
	return r
}

// Read gives the client what it reads.
func (r *replies) Read(p []byte) (n int, _ error) {
	if r.end == nil {
		n, r.end = forward(r.client, readerFunc(r.readServer), p)
		r.partial = r.partial || n > 0
	}
	return n, r.end
}

func (r *replies) readServer(p []byte) (int, error) {
	n, err := r.server.Read(p)
	if n > 0 {
		r.begun.Store(true)
	}
	return n, err
}

// follow reads along to the end of one final reply, if it can.
func (r *replies) follow(from *bufio.Reader, limited *io.LimitedReader) bool {
	limited.N = smallBuffer
	if _, err := from.Peek(1); err != nil || len(r.expected) == 0 {
		return false
	}
	asked := <-r.expected
	for {
		limited.N = 4 * maxHeaders
		reply, err := http.ReadResponse(from, &http.Request{Method: asked.method})
		if err != nil {
			return false
		}
		if reply.StatusCode == http.StatusSwitchingProtocols {
			r.switched = asked.webSocket && strings.EqualFold(reply.Header.Get("Upgrade"), "websocket")
			return false
		}
		if limited.N = math.MaxInt64; !skipBody(reply, from) || r.end != nil {
			return false
		}
		if r.partial = from.Buffered() > 0; reply.StatusCode/100 != 1 {
			return !r.partial
		}
	}
}

// skipBody reads trailers itself, as net/http takes only short ones.
func skipBody(reply *http.Response, from *bufio.Reader) bool {
	switch {
	case reply.Body == http.NoBody:
		return true
	case len(reply.TransferEncoding) == 0:
		return errors.Is(pump(io.Discard, reply.Body), io.EOF)
	case !errors.Is(pump(io.Discard, httputil.NewChunkedReader(from)), io.EOF):
		return false
	}
	_, err := (&lines{from, 4 * maxHeaders}).fields()
	return err == nil
}

// expect comes before a request's first byte, and after an await.
func (r *replies) expect(method string, webSocket bool) {
	r.awaited = true
	r.begun.Store(false)
	select {
	case r.expected <- expectation{method, webSocket}:
	case <-r.lost:
	}
}

// await waits for the expected reply, and reports whether we still keep track.
func (r *replies) await() bool {
	if r.awaited {
		r.awaited = false
		select {
		case <-r.complete:
		case <-r.lost:
		}
	}
	select {
	case <-r.lost:
		return false
	default:
		return true
	}
}

// detach passes on no more, and leaves both connections open.
func (r *replies) detach() {
	r.stopped.Store(true)
	_ = r.server.SetReadDeadline(time.Unix(1, 0))
	<-r.ended
}

// stop resets the server, and reports whether the client is between replies.
func (r *replies) stop() bool {
	r.stopped.Store(true)
	r.server.bottom().reset()
	<-r.ended
	return !r.partial
}

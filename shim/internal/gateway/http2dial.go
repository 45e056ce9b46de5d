package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

func (h *streams) newTransport(protocols *http.Protocols) *http.Transport {
	transport := &http.Transport{
		Protocols: protocols, DisableCompression: true, MaxConnsPerHost: maxStreams, MaxResponseHeaderBytes: 4 * maxHeaders,
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: time.Minute, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: streamBuffer},
		// Whatever the request says, this is the only place that it can go.
		DialContext: func(context.Context, string, string) (net.Conn, error) { return h.connectTied() },
	}
	if h.encrypted {
		transport.TLSClientConfig = &tls.Config{RootCAs: h.gateway.dialer.roots()}
	}
	return transport
}

// recorded is a refusal that the log already has.
type recorded struct{ refusal }

// connectTied records its own failure, as the request that caused it may have gone.
func (h *streams) connectTied() (net.Conn, error) {
	if !h.work.begin() {
		return nil, net.ErrClosed
	}
	defer h.work.done()
	if refused := h.takeSlot(h.gateway.outgoing, "too many connections to servers"); refused != nil {
		return nil, &recorded{h.gateway.refuse(h.to, refused)}
	}
	ctx, end := context.WithCancel(h.ctx)
	context.AfterFunc(ctx, func() { h.gateway.outgoing.release(h.session) })
	server, err := h.connect(ctx)
	if err != nil {
		defer end()
		return nil, &recorded{h.gateway.refuse(h.to, err)}
	}
	server.bottom().resetOnClose(false) // each request marks its own end
	return &tiedConn{server, end, h.encrypted}, nil
}

// tiedConn closes with its session at the latest.
type tiedConn struct {
	net.Conn
	end       context.CancelFunc
	encrypted bool
}

// Read keeps crypto/tls from taking a cut for an end. After TLS's goodbye it is not called.
func (c *tiedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.encrypted && errors.Is(err, io.EOF) {
		err = errCut
	}
	return n, err
}

func (c *tiedConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}

// tasks counts goroutines that net/http starts and does not wait for.
type tasks struct {
	mu       sync.Mutex // guards finished
	finished bool
	running  sync.WaitGroup
}

// begin reports whether a task may still run. If so, done must follow.
func (t *tasks) begin() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.finished {
		t.running.Add(1)
	}
	return !t.finished
}

func (t *tasks) done() { t.running.Done() }

// finish refuses new tasks, and waits for the rest.
func (t *tasks) finish() {
	t.mu.Lock()
	t.finished = true
	t.mu.Unlock()
	t.running.Wait()
}

package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	maxHeaders = 64 << 10
	// maxStreams bounds the requests on one connection, and so the connections
	// to the server that it can cause.
	maxStreams = 100
	// outgoingPerConnection has room for a request and the idle ones of a pool.
	outgoingPerConnection = 4
	streamBuffer          = 1 << 20
	copyBuffer            = 128 << 10
)

// exchange carries the HTTP requests of one session. Each is parsed and written
// anew, so that the server cannot read it differently than the gateway did.
type exchange struct {
	*session
	scheme string
	// transports reach the server: the second for HTTP/2 without TLS.
	transport, cleartext *http.Transport
	// parsed is set by the first request that could be read.
	parsed atomic.Bool
}

// serveHTTP serves conn, which is the session or TLS over it, to its end.
func (s *session) serveHTTP(conn net.Conn, scheme string) {
	if s.server != nil {
		_ = s.server.Close() // dialled for a greeting that never came
	}
	if secured, ok := conn.(*tls.Conn); ok && secured.HandshakeContext(s.ctx) != nil {
		s.fail(failure("the client broke off TLS; it may not trust the sandbox's authority"))
		return
	}
	var usual, cleartext, all http.Protocols
	usual.SetHTTP1(true)
	usual.SetHTTP2(true)
	cleartext.SetUnencryptedHTTP2(true)
	all = usual
	all.SetUnencryptedHTTP2(true)
	e := &exchange{session: s, scheme: scheme, transport: s.newTransport(scheme, &usual), cleartext: s.newTransport(scheme, &cleartext)}
	server := &http.Server{
		Handler: e, Protocols: &all, MaxHeaderBytes: maxHeaders, DisableGeneralOptionsHandler: true,
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxHeaders},
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ErrorLog:    log.New(io.Discard, "", 0),
	}
	_ = server.Serve(&oneConnection{conn: conn, done: s.ctx.Done()}) // always ends in an error
	if !e.parsed.Load() && scheme == "http" {
		s.fail(block(wire.EgressProtocol, "not valid HTTP"))
	}
}

func (s *session) newTransport(scheme string, protocols *http.Protocols) *http.Transport {
	var secure *tls.Config
	if scheme == "https" {
		secure = &tls.Config{RootCAs: s.gateway.dialer.roots()}
	}
	return &http.Transport{
		Protocols: protocols, DisableCompression: true, MaxConnsPerHost: maxStreams, MaxResponseHeaderBytes: 4 * maxHeaders,
		TLSClientConfig: secure, TLSHandshakeTimeout: dialTimeout,
		HTTP2:           &http.HTTP2Config{MaxReceiveBufferPerStream: streamBuffer},
		IdleConnTimeout: time.Minute,
		// Whatever the request says, this is the only place that it can go.
		DialContext: func(context.Context, string, string) (net.Conn, error) { return s.connectTied() },
	}
}

func (s *session) connectTied() (net.Conn, error) {
	if !take(s.gateway.outgoing) {
		return nil, block(wire.EgressLimit, "too many connections to servers")
	}
	ctx, end := context.WithCancel(s.ctx)
	context.AfterFunc(ctx, func() { <-s.gateway.outgoing })
	server, err := s.connect(ctx)
	if err != nil {
		end()
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return &tiedConn{server, end}, nil
}

// tiedConn closes with its session at the latest.
type tiedConn struct {
	net.Conn
	end context.CancelFunc
}

func (c *tiedConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}

func (e *exchange) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.parsed.Store(true)
	if !take(e.gateway.requests) {
		e.reject(w, r, block(wire.EgressLimit, "too many requests"))
		return
	}
	defer func() { <-e.gateway.requests }()
	rewrite, err := e.admit(w, r)
	if err != nil {
		e.reject(w, r, err)
		return
	}
	proxy := httputil.ReverseProxy{
		Rewrite: rewrite, Transport: e.transport, FlushInterval: -1, BufferPool: copyBuffers{},
		ErrorHandler: e.reject, ErrorLog: log.New(io.Discard, "", 0),
	}
	if r.ProtoMajor == 2 && e.scheme == "http" {
		proxy.Transport = e.cleartext
	}
	if r.ProtoMajor == 1 && e.scheme == "http" {
		// net/http takes the end of a client's sending for its departure. nc stays.
		defer context.AfterFunc(r.Context(), e.linger)()
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		defer context.AfterFunc(e.ctx, cancel)()
		r = r.WithContext(ctx)
	}
	// A reply may begin while the request still streams.
	_ = http.NewResponseController(w).EnableFullDuplex()
	w.Header()["Content-Type"] = nil // or one would be guessed
	proxy.ServeHTTP(w, r)
}

func (e *exchange) reject(w http.ResponseWriter, r *http.Request, err error) {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = block(wire.EgressRequestSize, describe(r))
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = failure("the server's certificate is not valid")
	} else if _, ok := errors.AsType[*refusal](err); !ok && r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // the client has left
	}
	refused := e.gateway.refuse(e.to, err)
	status, text := http.StatusForbidden, "bellglass blocked this request to "+e.to.Host+" ("+refused.Error()+")"
	switch {
	case refused.verdict == wire.Failed:
		status, text = http.StatusBadGateway, "bellglass could not reach "+e.to.Host+": "+refused.detail
	case refused.rule == wire.EgressRequestSize:
		status = http.StatusRequestEntityTooLarge
	case refused.rule == wire.EgressLimit:
		status = http.StatusTooManyRequests
	}
	http.Error(w, text, status)
}

// oneConnection is a listener that yields conn, and ends with it.
type oneConnection struct {
	conn     net.Conn
	done     <-chan struct{}
	accepted bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.done
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }

var copyBufferPool = sync.Pool{New: func() any { return new([copyBuffer]byte) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte  { return copyBufferPool.Get().(*[copyBuffer]byte)[:] }
func (copyBuffers) Put(b []byte) { copyBufferPool.Put((*[copyBuffer]byte)(b)) }

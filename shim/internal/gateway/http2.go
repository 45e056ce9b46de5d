package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// maxStreams bounds the requests on one connection, and so the connections
	// to the server that it can cause.
	maxStreams = 250
	// outgoingPerConnection has room for a request and the idle ones of a pool.
	outgoingPerConnection = 4
	streamBuffer          = 1 << 20
)

// connectionHeaders of a server that speaks only HTTP/1 are errors in HTTP/2.
var connectionHeaders = []string{"Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Upgrade"}

// streams carries the requests of a session in HTTP/2.
type streams struct {
	*session
	encrypted bool
	// forBodies uses a connection in HTTP/1 only once: a server that leaves a body
	// unread would join the next request, and its secret, to that body.
	transport, forBodies *http.Transport
	// work counts handlers and dials, either of which may have a decision to record.
	work tasks
}

// serveHTTP2 serves client, which is the session or TLS over it, to its end.
func (s *session) serveHTTP2(client net.Conn, encrypted bool) {
	if s.server != nil {
		s.server.bottom().reset() // dialled for a greeting that never came
	}
	var protocols http.Protocols
	protocols.SetHTTP1(encrypted)
	protocols.SetHTTP2(encrypted)
	protocols.SetUnencryptedHTTP2(!encrypted)
	h := &streams{session: s, encrypted: encrypted}
	h.transport, h.forBodies = h.newTransport(&protocols), h.newTransport(&protocols)
	h.forBodies.MaxIdleConnsPerHost = -1 // unlike DisableKeepAlives, this spares HTTP/2
	server := &http.Server{
		Handler: h, Protocols: &protocols, MaxHeaderBytes: maxHeaders, DisableGeneralOptionsHandler: true,
		HTTP2:       &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: maxHeaders},
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ErrorLog:    log.New(io.Discard, "", 0),
	}
	_ = server.Serve(&oneConnection{conn: client, done: s.ctx.Done()}) // always ends in an error
	h.work.finish()
}

func (h *streams) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	if !h.work.begin() {
		panic(http.ErrAbortHandler)
	}
	defer h.work.done()
	reject := func(err error) {
		status, text := h.refuseRequest(err)
		http.Error(w, text, status)
	}
	if refused := h.takeSlot(h.gateway.requests, "too many requests"); refused != nil {
		reject(refused)
		return
	}
	defer h.gateway.requests.release(h.session)
	r := request{method: in.Method, target: in.RequestURI, authority: in.Host, headers: slices.Collect(maps.Keys(in.Header)), length: in.ContentLength}
	if err := h.admit(r); err != nil {
		reject(err)
		return
	}
	transport := h.transport
	if h.encrypted && r.length != 0 {
		transport = h.forBodies
	}
	var reached atomic.Bool
	var replying sync.Mutex // guards final, and w until that is set
	var final bool
	reply, err := transport.RoundTrip(h.prepare(in, r).WithContext(httptrace.WithClientTrace(in.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { reached.Store(true) },
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			replying.Lock()
			defer replying.Unlock()
			if !final {
				maps.Copy(w.Header(), header)
				w.WriteHeader(status)
				clear(w.Header())
			}
			return nil
		},
	})))
	replying.Lock()
	final = true
	replying.Unlock()
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		passReply(w, reply)
	case tooLarge:
		reject(block(wire.EgressRequestSize, r.describe()))
	case in.Context().Err() != nil || reached.Load():
		panic(http.ErrAbortHandler) // one side has broken off, and so does the other
	default:
		reject(err)
	}
}

// prepare makes the request for the server.
func (h *streams) prepare(in *http.Request, r request) *http.Request {
	out := &http.Request{
		Method: in.Method, Host: h.authority(r), Header: in.Header.Clone(), ContentLength: in.ContentLength, Close: r.mayGoUnread(),
		// Only an opaque target is sent as it is.
		URL: &url.URL{Scheme: "http", Host: net.JoinHostPort(h.to.Host, strconv.Itoa(int(h.to.Port))), Opaque: r.target},
	}
	if h.encrypted {
		out.URL.Scheme = "https"
	}
	if strings.HasPrefix(r.target, "//") { // its first segment would be read as a host
		out.URL.Opaque = "//" + out.Host + r.target
	}
	rules, inspected := h.gateway.Policy.Hosts[h.to.Host]
	if r.length != 0 {
		if out.Body = in.Body; rules.MaxRequest > 0 {
			out.Body = http.MaxBytesReader(nil, in.Body, int64(rules.MaxRequest))
		}
	}
	if !inspected { // or they would be headers that no rule saw
		out.Trailer = in.Trailer
	}
	maps.DeleteFunc(out.Header, func(name string, _ []string) bool { return h.withholds(name) })
	if out.Header["User-Agent"] == nil {
		out.Header.Set("User-Agent", "") // or Go's would be sent
	}
	for name, value := range h.secrets(h.encrypted) {
		out.Header.Set(name, value)
	}
	return out
}

func passReply(w http.ResponseWriter, reply *http.Response) {
	defer func() { _ = reply.Body.Close() }()
	header := w.Header()
	header["Content-Type"], header["Content-Length"], header["Date"] = nil, nil, nil // or they would be made up
	maps.Copy(header, reply.Header)
	maps.DeleteFunc(header, func(name string, _ []string) bool { return slices.Contains(connectionHeaders, name) })
	if len(reply.Trailer) > 0 {
		header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(reply.Trailer)), ", "))
	}
	w.WriteHeader(reply.StatusCode)
	// Headers that end their stream must do so here too: gRPC reads its status from them.
	body := flushing{w}
	if reply.ContentLength != 0 {
		_, _ = body.Write(nil) // if the client has left, the copy fails too
	}
	if !errors.Is(pump(body, reply.Body), io.EOF) {
		panic(http.ErrAbortHandler)
	}
	for name, values := range reply.Trailer {
		delete(header, name)
		header[http.TrailerPrefix+name] = values
	}
}

// flushing holds nothing back.
type flushing struct{ http.ResponseWriter }

func (w flushing) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	return n, errors.Join(err, http.NewResponseController(w.ResponseWriter).Flush())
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

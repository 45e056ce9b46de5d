package gateway

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

// A whole connection, in HTTP/1 or HTTP/2, ends, and brings the server no
// request for another host or outside the rules.
func FuzzConnection(f *testing.F) {
	request := func(path, host string) string { return "GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }
	f.Add([]byte(request("/open", testHost) + request("/open", "other.test") + request("/closed", testHost)))
	f.Add([]byte("GET /open HTTP/1.1\r\nHost: " + testHost + "\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: b\r\n\r\n"))
	f.Add(http2Requests(f, testHost, "other.test"))
	f.Add(helloFor(testHost))

	settings := inspecting(f, 0, "GET /open/**")
	var err error
	settings.Identity, settings.Authorities, err = NewIdentity([]string{testHost})
	assert.NoError(f, err)
	g, err := newGateway(settings, func(Event) {})
	assert.NoError(f, err)
	g.dialer.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(publicAddress)}, nil
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		strays := make(chan string, 1)
		g := &gateway{Settings: g.Settings, report: g.report, front: g.front, dialer: &dialer{
			lookup: g.dialer.lookup, roots: g.dialer.roots, resolved: map[string]resolution{},
			connect: func(context.Context, string, string) (net.Conn, error) {
				return serveInMemory(t.Context(), strays), nil
			},
		}}
		g.requests, g.outgoing = make(chan struct{}, maxStreams), make(chan struct{}, maxStreams)
		g.carry(t.Context(), &scripted{script: bytes.NewReader(stream)}, target{Destination: profiles.Destination{Host: testHost, Port: httpPort}})
		select {
		case stray := <-strays:
			t.Errorf("the server got %s", stray)
		default:
		}
	})
}

// serveInMemory returns a connection to a server that reports a request which
// should not have come.
func serveInMemory(ctx context.Context, strays chan<- string) net.Conn {
	near, far := net.Pipe()
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Protocols: &protocols, ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if host, _, _ := strings.Cut(r.Host, ":"); sameHost(host, testHost) && r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path+"/", "/open/") {
			return
		}
		select {
		case strays <- r.Method + " " + r.Host + r.RequestURI:
		default:
		}
	})}
	go func() { _ = server.Serve(&oneConnection{conn: far, done: ctx.Done()}) }()
	return near
}

// scripted is a client that says its piece and leaves. It waits a moment first,
// since its end cancels HTTP/2 requests.
type scripted struct {
	net.TCPConn
	script io.Reader
}

func (s *scripted) Read(p []byte) (int, error) {
	n, err := s.script.Read(p)
	if err != nil {
		time.Sleep(3 * time.Millisecond)
	}
	return n, err
}

func (*scripted) Write(p []byte) (int, error) { return len(p), nil }
func (*scripted) LocalAddr() net.Addr         { return &net.TCPAddr{} }
func (*scripted) RemoteAddr() net.Addr        { return &net.TCPAddr{} }

func http2Requests(t testing.TB, hosts ...string) []byte {
	stream := bytes.NewBufferString(http2.ClientPreface)
	frames := http2.NewFramer(stream, nil)
	assert.NoError(t, frames.WriteSettings())
	var block bytes.Buffer
	fields := hpack.NewEncoder(&block)
	for i, host := range hosts {
		block.Reset()
		for _, field := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", host}, {":path", "/open"}} {
			assert.NoError(t, fields.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		assert.NoError(t, frames.WriteHeaders(http2.HeadersFrameParam{StreamID: uint32(2*i + 1), BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true}))
	}
	return stream.Bytes()
}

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
	door, mock, strays := listen(f), listen(f), make(chan string, 1)
	go serveStrictly(mock, strays)
	f.Fuzz(func(t *testing.T, stream []byte) {
		g, err := newGateway(settings, func(Event) {})
		assert.NoError(t, err)
		g.dialer.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(publicAddress)}, nil
		}
		g.dialer.connect = func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", mock.Addr().String()) }
		client := dialTCP(t, door)
		conn, err := door.Accept()
		assert.NoError(t, err)
		go func() {
			_, _ = client.Write(stream)
			time.Sleep(3 * time.Millisecond) // its end cancels HTTP/2 requests
			_ = client.CloseWrite()
			_, _ = io.Copy(io.Discard, client)
		}()
		s := g.newSession(t.Context(), conn, target{Destination: profiles.Destination{Host: testHost, Port: httpPort}})
		g.carry(s)
		s.end()
		select {
		case stray := <-strays:
			t.Errorf("the server got %s", stray)
		default:
		}
	})
}

// serveStrictly reports a request that should not have come.
func serveStrictly(listener net.Listener, strays chan<- string) {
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
	_ = server.Serve(listener) // until it is closed
}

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

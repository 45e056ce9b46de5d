package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bellglass/bellglass/test/assert"
)

// A call is a request in HTTP/2, and what the server does about it.
type call struct {
	method, target, body, reply       string
	headers, trailers                 http.Header
	replyHeaders, replyTrailers       http.Header
	status                            int
	sized, hints, early, flush, reset bool
}

func (d dice) call(table bool) call {
	header := func(table bool) http.Header {
		all := http.Header{}
		for _, h := range d.headers(table) {
			all.Add(h[0], h[1])
		}
		return all
	}
	trailer := func() http.Header { return []http.Header{nil, {"Outcome": {"a", "b"}}}[d.IntN(2)] }
	c := call{
		method: d.pick("GET", "HEAD", "POST", "POST", "PROPFIND"), target: d.target(), headers: header(table),
		reply: d.pick("", d.payload()), replyHeaders: header(false), replyTrailers: trailer(), status: []int{200, 200, 404, 599}[d.IntN(4)],
		sized: d.oneIn(2), hints: d.oneIn(5), early: d.oneIn(4), flush: d.oneIn(2), reset: d.oneIn(5),
	}
	if c.method == "POST" {
		if c.body = d.payload(); !table {
			c.trailers = trailer()
		}
	}
	return c
}

func (c call) serve(w http.ResponseWriter, r *http.Request, heard chan<- string) {
	var body []byte
	if !c.early {
		body, _ = io.ReadAll(r.Body)
		heard <- fmt.Sprintln(r.Method, r.Host, r.RequestURI, r.Header, sha256.Sum256(body), r.Trailer)
	} else {
		heard <- fmt.Sprintln(r.Method, r.Host, r.RequestURI, r.Header)
	}
	if c.hints {
		w.Header().Set("Link", "</a>")
		w.WriteHeader(http.StatusEarlyHints)
	}
	clear(w.Header())
	for name, values := range c.replyHeaders {
		w.Header()[name] = values
	}
	w.Header()["Date"], w.Header()["Content-Type"], w.Header()["Content-Length"] = nil, nil, nil
	if c.sized {
		w.Header().Set("Content-Length", strconv.Itoa(len(c.reply)))
	}
	if c.reset && (c.reply == "" || c.method == "HEAD") {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(c.status)
	if _, _ = io.WriteString(w, c.reply); c.flush || c.reset {
		_ = http.NewResponseController(w).Flush()
	}
	if c.reset {
		panic(http.ErrAbortHandler)
	}
	for name, values := range c.replyTrailers {
		w.Header()[http.TrailerPrefix+name] = values
	}
}

func (c call) make(ctx context.Context, through http.RoundTripper, scheme string, seed int) (heard string) {
	request := &http.Request{
		Method: c.method, Header: c.headers.Clone(), Trailer: c.trailers,
		URL: &url.URL{Scheme: scheme, Host: testHost, Opaque: "//" + testHost + c.target},
	}
	request.Header.Set("Seed", strconv.Itoa(seed))
	if c.body != "" {
		if request.Body = io.NopCloser(strings.NewReader(c.body)); c.sized {
			request.ContentLength = int64(len(c.body))
		}
	}
	var hints string
	reply, err := through.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			hints = fmt.Sprint(status, header)
			return nil
		},
	})))
	if err != nil {
		return "a reset" // which may overtake what came before it
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return "a reset"
	}
	// The length tells whether the headers ended the stream.
	return fmt.Sprintln(hints, reply.Proto, reply.StatusCode, reply.Header, reply.ContentLength, len(body), sha256.Sum256(body), reply.Trailer)
}

// dialers lead to the mock: directly, and through the gateway.
func (r *rig) dialers(port uint16) [2]func() net.Conn {
	return [2]func() net.Conn{func() net.Conn { return dialTCP(r.t, r.mock) }, func() net.Conn { return r.dial(testHost, port) }}
}

func TestHTTP2PassesAsItWouldDirectly(t *testing.T) {
	for scheme, way := range map[string]route{"http": {port: 80}, "https": {443, true, true}} {
		t.Run(scheme, func(t *testing.T) {
			r, served := way.rig(t), make(chan string, 1)
			r.serveHTTP(way.encrypted, func(w http.ResponseWriter, request *http.Request) {
				seed, _ := strconv.Atoi(request.Header.Get("Seed"))
				diceFor(seed).call(way.table).serve(w, request, served)
			})
			var protocols http.Protocols
			protocols.SetHTTP2(true)
			protocols.SetUnencryptedHTTP2(true)
			var heard [2][150]string
			for i, dial := range r.dialers(way.port) {
				for seed := range heard[i] {
					transport := &http.Transport{
						Protocols: &protocols, DisableCompression: true, TLSClientConfig: &tls.Config{RootCAs: r.roots},
						DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(), nil },
					}
					heard[i][seed] = diceFor(seed).call(way.table).make(t.Context(), transport, scheme, seed)
					if transport.CloseIdleConnections(); len(served) == 0 {
						t.Fatalf("seed %d did not reach the server: %s", seed, heard[i][seed])
					}
					heard[i][seed] += <-served
				}
			}
			for seed, direct := range heard[0] {
				if carried := heard[1][seed]; carried != direct {
					short := strings.NewReplacer(strings.Repeat("v", 6000), "vvv")
					t.Errorf("seed %d\ndirectly:\n%s\nthrough the gateway:\n%s", seed, short.Replace(direct), short.Replace(carried))
				}
			}
		})
	}
}

func TestGRPCKeepsEveryStatus(t *testing.T) {
	r := route{443, true, true}.rig(t)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(r.serverTLS)), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var asked wrapperspb.UInt32Value
		if err := stream.RecvMsg(&asked); err != nil {
			return err
		}
		if asked.Value == 0 {
			return stream.SendMsg(&asked)
		}
		return status.Error(codes.Code(asked.Value), "as asked")
	}))
	go func() { _ = server.Serve(r.mock) }()
	defer server.Stop()
	for _, dial := range r.dialers(443) {
		client, err := grpc.NewClient("passthrough:///"+testHost, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: r.roots})),
			grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return dial(), nil }))
		assert.NoError(t, err)
		for i := range uint32(200) {
			got := status.Convert(client.Invoke(t.Context(), "/test.Statuses/Get", wrapperspb.UInt32(i%17), new(wrapperspb.UInt32Value)))
			if got.Code() != codes.Code(i%17) || got.Code() != codes.OK && got.Message() != "as asked" {
				t.Errorf("asked for %v, got %v", codes.Code(i%17), got)
			}
		}
		assert.NoError(t, client.Close())
	}
}

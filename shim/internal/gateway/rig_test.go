package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

const (
	testHost = "api.example.test"
	// publicAddress is only ever compared: the rig's every dial ends on loopback.
	publicAddress = "192.31.196.7"
	testSecret    = "s3cret-of-the-test"
	waitLimit     = 30 * time.Second
)

// rig is a gateway between a test and one mock server, both on loopback.
type rig struct {
	*gateway
	t *testing.T
	// roots hold the sandbox's authority and the mock server's.
	roots      *x509.CertPool
	serverTLS  *tls.Config
	door, mock net.Listener
	ctx        context.Context
	dials      atomic.Int64
	knocking   sync.Mutex

	mu        sync.Mutex // guards the rest
	decisions []Decision
	dialled   []string
	requests  []*http.Request
}

func policy(t testing.TB, allow ...string) profiles.Egress {
	t.Helper()
	var e profiles.Egress
	for _, text := range allow {
		d, err := profiles.ParseDestination(text)
		assert.NoError(t, err)
		e.Allow = append(e.Allow, d)
	}
	return e
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func newRig(t *testing.T, s Settings) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, roots: x509.NewCertPool(), door: listen(t), mock: listen(t), ctx: t.Context()}
	server, serverAuthority, err := NewIdentity([]string{testHost, "proxy.test"})
	assert.NoError(t, err)
	r.serverTLS, err = server.serverConfig()
	assert.NoError(t, err)
	var authority []byte
	s.Identity, authority, err = NewIdentity([]string{testHost})
	assert.NoError(t, err)
	r.roots.AppendCertsFromPEM(slices.Concat(authority, serverAuthority))
	s.Authorities, s.Secrets = serverAuthority, map[string]string{"/key": testSecret}
	r.gateway, err = newGateway(s, func(e Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !e.Open && e.Named == nil && !strings.HasSuffix(e.Detail, "(still open)") {
			r.decisions = append(r.decisions, e.Decision)
		}
	})
	assert.NoError(t, err)
	r.resolveTo(publicAddress)
	r.dialer.connect = func(_ context.Context, _, address string) (net.Conn, error) {
		r.dials.Add(1)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.dialled = append(r.dialled, address)
		return net.Dial("tcp", r.mock.Addr().String())
	}
	return r
}

func (r *rig) resolveTo(addresses ...string) {
	r.dialer.lookup = func(context.Context, string, string) (found []netip.Addr, _ error) {
		for _, text := range addresses {
			found = append(found, netip.MustParseAddr(text))
		}
		return found, nil
	}
}

// arrival is a connection as it comes in on a stand-in address.
type arrival struct {
	*net.TCPConn
	at netip.AddrPort
}

func (a arrival) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(a.at) }

// dial looks host up and connects, as a program in the sandbox would.
func (r *rig) dial(host string, port uint16) *net.TCPConn {
	address, _ := r.standIn(Name{host, host})
	return r.dialAddress(netip.AddrPortFrom(address, port))
}

func (r *rig) dialAddress(at netip.AddrPort) *net.TCPConn {
	r.knocking.Lock()
	defer r.knocking.Unlock()
	client := dialTCP(r.t, r.door)
	conn, err := r.door.Accept()
	assert.NoError(r.t, err)
	r.accept(r.ctx, arrival{conn.(*net.TCPConn), at})
	return client
}

func dialTCP(t testing.TB, to net.Listener) *net.TCPConn {
	client, err := net.Dial("tcp", to.Addr().String())
	assert.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	assert.NoError(t, client.SetDeadline(time.Now().Add(waitLimit)))
	return client.(*net.TCPConn)
}

// reset closes a connection so that its peer sees an error, not a clean end.
func reset(conn net.Conn) { newSocket(conn).reset() }

// eventually waits for a condition.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func (r *rig) serveTCP(handle func(net.Conn)) {
	go func() {
		for {
			conn, err := r.mock.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				handle(conn)
			}()
		}
	}()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// serveHTTP runs the mock, which notes each request. handle may be nil.
func (r *rig) serveHTTP(secure bool, handle http.HandlerFunc) {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Protocols: &protocols, ErrorLog: log.New(io.Discard, "", 0)}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, request)
		r.mu.Unlock()
		if handle != nil {
			handle(w, request)
		} else if n, err := io.Copy(io.Discard, request.Body); err == nil {
			_, _ = fmt.Fprint(w, "got ", n)
		}
	})
	listener := r.mock
	if secure {
		listener = tls.NewListener(listener, r.serverTLS)
	}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { _ = server.Close() })
}

func (r *rig) served() []*http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// client speaks HTTP/2 where it can, and always dials testHost.
func (r *rig) client(port uint16) *http.Client {
	return &http.Client{Timeout: waitLimit, Transport: &http.Transport{
		ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: r.roots},
		DialContext: func(context.Context, string, string) (net.Conn, error) { return r.dial(testHost, port), nil },
	}}
}

// await returns the first decision with a verdict and a rule.
func (r *rig) await(verdict wire.Verdict, rule string) Decision {
	r.t.Helper()
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(2 * time.Millisecond) {
		r.mu.Lock()
		decisions := slices.Clone(r.decisions)
		r.mu.Unlock()
		if text := fmt.Sprint(decisions); strings.Contains(text, testSecret) {
			r.t.Fatalf("the secret is in %s", text)
		}
		if i := slices.IndexFunc(decisions, func(d Decision) bool { return d.Verdict == verdict && d.Rule == rule }); i >= 0 {
			return decisions[i]
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("nothing was %s by %q in %+v", verdict, rule, decisions)
		}
	}
}

func send(t *testing.T, conn io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	assert.NoError(t, err)
}

func receive(t *testing.T, conn io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	assert.NoError(t, err)
	assert.Equal(t, "what came", string(got), want)
}

// awaitEnd returns all that comes before the connection is closed or reset.
func awaitEnd(t *testing.T, conn net.Conn) string {
	t.Helper()
	rest, err := io.ReadAll(conn)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		t.Fatal("the connection stayed open")
	}
	return string(rest)
}

// helloFor is the first flight of a TLS client.
func helloFor(name string) []byte {
	var flight strings.Builder
	_ = tls.Client(recorder{out: &flight}, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
	return []byte(flight.String())
}

// helloWithFinalDot is what Go's own client will not send.
func helloWithFinalDot(name string) string {
	return strings.Replace(string(helloFor(name+"x")), name+"x", name+".", 1)
}

type recorder struct {
	net.Conn
	out io.Writer
}

func (recorder) Read([]byte) (int, error)      { return 0, io.EOF }
func (r recorder) Write(p []byte) (int, error) { return r.out.Write(p) }

// fragment puts each byte of a hello into a record of its own.
func fragment(hello []byte) (records []byte) {
	for _, b := range hello[5:] {
		records = append(records, hello[0], hello[1], hello[2], 0, 1, b)
	}
	return records
}

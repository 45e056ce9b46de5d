package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

func TestAnyProtocolIsCarriedAndCounted(t *testing.T) {
	large := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for name, payload := range map[string]string{
		"ssh": "SSH-2.0-test\r\n", "redis": "GET key\r\n", "postgres": "\x00\x00\x00\x08\x04\xd2\x16\x2f then HTTP/1.1\n",
		"git": "002bgit-upload-pack /repo.git\x00host=a\x00", "json": `{"url":"https://a/"}` + "\n", "a length like TLS": "\x16\x01\x00\x00",
		"one long word": strings.Repeat("x", 1<<20), "random": "\x00" + string(large), "tls": string(helloFor("API.example.test")),
		"tls in pieces": string(fragment(helloFor(testHost))), "tls with a final dot": helloWithFinalDot("API.example.test"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Settings{Policy: policy(t, "*.example.test:7")})
			r.serveTCP(echo)
			conn := r.dial(testHost, 7)
			go func() {
				_, _ = io.WriteString(conn, payload)
				_ = conn.CloseWrite()
			}()
			if awaitEnd(t, conn) != payload {
				t.Error("the echo differs")
			}
			size := int64(len(payload))
			assert.Equal(t, "the record", r.await(wire.Allowed, "*.example.test:7"), Decision{Host: testHost, Port: 7, Verdict: wire.Allowed, Rule: "*.example.test:7", Detail: publicAddress, Sent: size, Received: size})
			assert.Equal(t, "the address dialled", r.dialled[0], publicAddress+":7")
		})
	}
}

func TestServersResetInABurstIsNoCleanEnd(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":7")})
	burst := strings.Repeat("x", 4*largeBuffer)
	r.serveTCP(func(conn net.Conn) {
		_, _ = io.WriteString(conn, burst)
		_, _ = conn.Read(make([]byte, 1))
		reset(conn)
	})
	conn := r.dial(testHost, 7)
	receive(t, conn, burst)
	send(t, conn, "\n")
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection ended with %v", err)
	}
}

func TestBlockedOpeningsReachNoServer(t *testing.T) {
	const warning = "\x15\x03\x01\x00\x02\x01\x5a"
	for name, c := range map[string]struct {
		port          uint16
		opening, rule string
	}{
		"another name":               {443, string(helloFor("other.test")), wire.EgressServerName},
		"a longer name":              {443, string(helloFor(testHost + ".other.test")), wire.EgressServerName},
		"another name and a dot":     {443, helloWithFinalDot("x." + testHost), wire.EgressProtocol},
		"no name":                    {443, string(helloFor("")), wire.EgressServerName},
		"in pieces":                  {443, string(fragment(helloFor("other.test"))), wire.EgressServerName},
		"after an alert":             {443, warning + string(helloFor("other.test")), wire.EgressServerName},
		"an odd version":             {443, "\x16\x00" + string(helloFor("other.test")[2:]), wire.EgressServerName},
		"on the port of HTTP":        {80, string(helloFor("other.test")), wire.EgressServerName},
		"an odd version, other port": {8443, "\x16\x02" + string(helloFor("other.test")[2:]), wire.EgressServerName},
		"an odd alert, other port":   {8443, "\x15\x02" + warning[2:] + string(helloFor("other.test")), wire.EgressServerName},
		"an SSL 2 hello":             {443, "\x80\x2e\x01\x03\x03", wire.EgressProtocol},
		"after a PROXY line":         {8443, "PROXY UNKNOWN\r\n" + string(helloFor("other.test")), wire.EgressProtocol},
		"after a PROXY header":       {8443, "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00" + string(helloFor("other.test")), wire.EgressProtocol},
		"a cousin of HTTP":           {8443, "OPTIONS * RTSP/1.0\r\n\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n", wire.EgressProtocol},
		"no hello":                   {443, "\x16\x03\x01\x00\x05\x01\x00\x00\x01\x00", wire.EgressProtocol},
		"not HTTP on its port":       {80, "SSH-2.0-test\r\n", wire.EgressProtocol},
		"another host":               {80, "GET / HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n", wire.EgressHTTPHost},
		"another host, other port":   {443, "GET / HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n\r\n", wire.EgressHTTPHost},
		"HTTP that begins like SSH":  {443, "SSH-2.0-x / HTTP/1.0\r\nHost: other.test\r\n\r\n", wire.EgressHTTPHost},
		"another port":               {80, "GET / HTTP/1.0\r\nHost: " + testHost + ":81\r\n\r\n", wire.EgressHTTPHost},
		"a whole URL":                {80, "GET http://other.test/ HTTP/1.0\r\nHost: " + testHost + "\r\n\r\n", wire.EgressHTTPHost},
		"a URL with no host":         {80, "GET http:other.test/ HTTP/1.0\r\nHost: " + testHost + "\r\n\r\n", wire.EgressProtocol},
		"a password in a URL":        {80, "GET http://u:" + testSecret + "@" + testHost + "/ HTTP/1.0\r\n\r\n", wire.EgressHTTPHost},
		"a password, another scheme": {80, "GET ftp://u:" + testSecret + "@" + testHost + "/ HTTP/1.0\r\n\r\n", wire.EgressProtocol},
		"a tunnel":                   {80, "CONNECT " + testHost + ":80 HTTP/1.0\r\n\r\n", wire.EgressProtocol},
		"two hosts":                  {80, "GET / HTTP/1.1\r\nHost: " + testHost + "\r\nHost: other.test\r\n\r\n", wire.EgressProtocol},
		"sloppy HTTP":                {443, "\r\n get\t/ http/1.1\r\nHost: other.test\r\n\r\n", wire.EgressProtocol},
		"HTTP with no version":       {443, "GET /\r\nHost: other.test\r\n\r\n", wire.EgressProtocol},
		"a port that is not open":    {22, "", wire.EgressPort},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Settings{Policy: policy(t, testHost, testHost+":80", testHost+":8443", "other.test:22")})
			conn := r.dial(testHost, c.port)
			_, _ = io.WriteString(conn, c.opening) // it may be reset already
			awaitEnd(t, conn)
			assert.Equal(t, "the host", r.await(wire.Blocked, c.rule).Host, testHost)
			assert.Equal(t, "dials", r.dials.Load(), 0)
		})
	}
}

func TestSSHMayUseThePortOfTLS(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost)})
	r.serveTCP(echo)
	conn := r.dial(testHost, 443)
	send(t, conn, "SSH-2.0-test\r\n")
	receive(t, conn, "SSH-2.0-test\r\n")
}

func TestSSHCannotTurnIntoHTTP(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost)})
	r.serveTCP(echo)
	conn := r.dial(testHost, 443)
	send(t, conn, "SSH-2.0-x")
	receive(t, conn, "SSH-2.0-x")
	send(t, conn, " / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	_ = conn.CloseWrite()
	assert.Equal(t, "the echo", awaitEnd(t, conn), "")
	r.await(wire.Blocked, wire.EgressProtocol)
}

func TestAnAddressIsNoName(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost)})
	awaitEnd(t, r.dialAddress(netip.MustParseAddrPort(publicAddress+":443")))
	assert.Equal(t, "the host", r.await(wire.Blocked, wire.EgressDirectAddress).Host, publicAddress)
	assert.Equal(t, "dials", r.dials.Load(), 0)
}

func TestServerMaySpeakFirstButTheClientIsStillChecked(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":25")})
	heard := make(chan []byte)
	r.serveTCP(func(conn net.Conn) {
		_, _ = io.WriteString(conn, "220 ready\r\n")
		all, _ := io.ReadAll(conn)
		heard <- all
	})
	for said, want := range map[string]string{"HELO\r\n": "HELO\r\n", string(helloFor("other.test")): ""} {
		conn := r.dial(testHost, 25)
		receive(t, conn, "220 ready\r\n")
		send(t, conn, said)
		_ = conn.CloseWrite()
		assert.Equal(t, "what the server heard", string(<-heard), want)
	}
}

// As in nc HOST PORT </dev/null.
func TestClientWithNothingToSayStillHearsTheServer(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":25")})
	r.serveTCP(func(conn net.Conn) {
		_, _ = io.WriteString(conn, "hello ")
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.WriteString(conn, "bye")
	})
	for first, rest := range map[string]string{"": "hello bye", "hello ": "bye"} {
		conn := r.dial(testHost, 25)
		receive(t, conn, first)
		assert.NoError(t, conn.CloseWrite())
		assert.Equal(t, "what came after the client's end", awaitEnd(t, conn), rest)
	}
}

func TestHTTPCannotSlipInByTheByte(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":8080")})
	r.serveTCP(echo)
	conn := r.dial(testHost, 8080)
	send(t, conn, "GE")
	receive(t, conn, "GE")
	send(t, conn, "T / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	assert.Equal(t, "what else the server got", awaitEnd(t, conn), "")
	r.await(wire.Blocked, wire.EgressProtocol)
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	s := Settings{Policy: policy(t, "*.example.test:7"), HostAddresses: []netip.Addr{netip.MustParseAddr("192.31.196.1")}}
	s.Policy.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	r := newRig(t, s)
	try := func(host string, addresses ...string) string {
		r.resolveTo(addresses...)
		conn, where, err := r.dialer.dial(t.Context(), profiles.Destination{Host: host, Port: 7})
		if err != nil {
			return err.Error()
		}
		_ = conn.Close()
		return where
	}
	assert.Equal(t, "private", try("a.test", "10.2.0.1", "::1"), "private-address: 10.2.0.1")
	assert.Equal(t, "the host's own", try("b.test", "192.31.196.1"), "private-address: 192.31.196.1")
	assert.Equal(t, "behind DNS64", try("e.test", "2620:4f:8000::10.2.0.1", "10.2.0.1"), "private-address: 10.2.0.1")
	assert.Equal(t, "dials", r.dials.Load(), 0)
	assert.Equal(t, "listed", try("c.test", "::ffff:10.1.0.1"), "10.1.0.1")
	assert.Equal(t, "mixed", try("d.test", "127.0.0.1", publicAddress), publicAddress)
	assert.Equal(t, "rebound while remembered", try("d.test", "127.0.0.1"), publicAddress)
	clear(r.dialer.resolved)
	assert.Equal(t, "rebound later", try("d.test", "127.0.0.1"), "private-address: 127.0.0.1")
	assert.Equal(t, "all that was dialled", strings.Join(r.dialled, " "), "10.1.0.1:7 "+publicAddress+":7 "+publicAddress+":7")
}

func TestAddressClasses(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.31.196.1"), netip.MustParseAddr("2620:4f:8000::1")}
	for want, list := range map[bool]string{
		true: "192.31.196.2 ::ffff:192.31.196.2 64:ff9b::192.31.196.2 2620:4f:8000::2 172.32.0.1 100.128.0.1",
		false: `0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.31.0.1 192.168.0.1 100.100.100.200 169.254.169.254 168.63.129.16
			192.0.0.192 198.18.0.1 198.19.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1
			::ffff:0:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254
			ff02::1 192.31.196.1 ::ffff:192.31.196.1 64:ff9b::192.31.196.1 2620:4f:8000::1 2620:4f:8000::1%eth0`,
	} {
		for text := range strings.FieldsSeq(list) {
			assert.Equal(t, text, mayDial(netip.MustParseAddr(text), own, nil), want)
		}
	}
}

func TestConnectionsAreCappedAndIdleOnesEnd(t *testing.T) {
	s := Settings{Policy: policy(t, testHost+":7")}
	s.Policy.MaxConnections = 1
	r := newRig(t, s)
	r.serveTCP(echo)
	first := r.dial(testHost, 7)
	send(t, first, "1\n")
	receive(t, first, "1\n")
	awaitEnd(t, r.dial(testHost, 7))
	r.await(wire.Blocked, wire.EgressLimit)
	assert.Equal(t, "dials", r.dials.Load(), 1)

	assert.NoError(t, first.Close())
	eventually(t, "the slot is free", func() bool { return len(r.connections.holders()) == 0 })
	r.Policy.IdleTimeout = 50 * time.Millisecond
	idle := r.dial(testHost, 7)
	send(t, idle, "2\n")
	awaitEnd(t, idle)
}

func TestOpenConnectionsAreRecordedAtTheEnd(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":7")})
	var stop context.CancelFunc
	r.ctx, stop = context.WithCancel(r.ctx)
	r.serveTCP(echo)
	conn := r.dial(testHost, 7)
	send(t, conn, "1\n")
	receive(t, conn, "1\n")
	stop()
	assert.Equal(t, "bytes sent", r.await(wire.Allowed, testHost+":7").Sent, 2)
}

func TestUpstreamProxy(t *testing.T) {
	for name, c := range map[string]struct {
		proxy           profiles.Proxy
		resolved, asked string
	}{
		"gets the checked address": {profiles.Proxy{URL: "http://proxy.test:3128"}, publicAddress, publicAddress + ":25"},
		"over TLS":                 {profiles.Proxy{URL: "https://proxy.test:3128"}, publicAddress, publicAddress + ":25"},
		"gets the name":            {profiles.Proxy{URL: "http://proxy.test:3128", Resolves: true}, "10.0.0.1", testHost + ":25"},
		"gets no private address":  {profiles.Proxy{URL: "http://proxy.test:3128"}, "10.0.0.1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.proxy.CredentialsFile, c.proxy.Bypass = "/key", policy(t, "near.test:25").Allow
			r := newRig(t, Settings{Policy: policy(t, testHost+":25", "near.test:25"), Proxy: c.proxy})
			r.resolveTo(c.resolved)
			r.serveTCP(func(conn net.Conn) {
				if strings.HasPrefix(c.proxy.URL, "https") {
					conn = tls.Server(conn, r.serverTLS)
				}
				if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"+request.Method+" "+request.RequestURI+" "+request.Header.Get("Proxy-Authorization"))
				}
			})
			got := awaitEnd(t, r.dial(testHost, 25))
			if c.asked == "" {
				r.await(wire.Blocked, wire.EgressPrivateAddress)
				assert.Equal(t, "dials", r.dials.Load(), 0)
				return
			}
			assert.Equal(t, "the proxy's request", got, "CONNECT "+c.asked+" Basic czNjcmV0LW9mLXRoZS10ZXN0")
			if c.proxy.Resolves { // and so no session has read the resolver
				r.resolveTo(publicAddress)
			}
			conn, _, err := r.dialer.dial(t.Context(), c.proxy.Bypass[0])
			assert.NoError(t, err)
			assert.NoError(t, conn.Close())
			assert.Equal(t, "all that was dialled", strings.Join(r.dialled, " "), "proxy.test:3128 "+publicAddress+":25")
		})
	}
}

func TestProxysRefusalIsNoTunnel(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":25"), Proxy: profiles.Proxy{URL: "http://proxy.test:3128"}})
	r.serveHTTP(false, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusProxyAuthRequired) })
	assert.Equal(t, "what came", awaitEnd(t, r.dial(testHost, 25)), "")
	assert.Equal(t, "the cause", r.await(wire.Failed, testHost+":25").Detail, "the proxy answered 407")
}

func TestOpeningIsBounded(t *testing.T) {
	// A hello of 65,535 bytes, one to a record.
	endless := fragment(slices.Concat([]byte{22, 3, 1, 0, 0, 1, 0, 0xff, 0xff}, make([]byte, 0xffff)))
	found, err := readOpening(bytes.NewReader(endless), httpsPort)
	assert.NoError(t, err)
	assert.Equal(t, "the kind", found.kind, brokenTLS)
	assert.Equal(t, "bytes held", len(found.bytes), maxOpening)
}

//go:build e2e

package egress

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/netip"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

// serveProxy runs a company's proxy, which wants the secret as its credentials.
func (w world) serveProxy(t *testing.T, port int) {
	t.Helper()
	listener, err := w.net.Listen(port)
	assert.NoError(t, err)
	w.net.ServeHTTP(listener, false, http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(secret)) {
			reply.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		address, _ := netip.ParseAddrPort(r.Host)
		server, err := w.net.Dial(address)
		if err != nil {
			reply.WriteHeader(http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		client, _, err := http.NewResponseController(reply).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
}

func TestUpstreamProxy(t *testing.T) {
	w := newWorld(t, settings(`[egress.proxy]
		url = "http://private.example.test:3128"
		credentials_file = "`+secretFile+`"
		bypass = ["near.example.test:80"]`, map[string]string{"wide": `allow = ["*.example.test:80", "api.example.test:7"]`}), harness.Busybox())
	w.serveProxy(t, 3128)
	b := w.start(t, harness.Bellglass, harness.BusyboxImage, harness.Profile("wide"))

	b.sh(fetch).Prints(t, "hello")
	assert.Equal(t, "the client, which should be the proxy,", w.arrived(t, "GET api.example.test/").From, mocknet.Public)
	b.sh(holdConnection).OK(t)
	w.arrived(t, "CONNECT "+mocknet.Public+":7")
	b.sh("wget -qO- http://near.example.test").Prints(t, "hello")
	assert.Equal(t, "the client of a bypassed host", w.arrived(t, "GET near.example.test/").From, mocknet.Host)

	// The proxy's own address is private, and that opens nothing to the sandbox.
	b.sh("wget -qO- http://private.example.test").Fails(t, "403")
	w.nothingArrived(t, "private.example.test")

	assert.NoError(t, w.WriteFile(secretFile, "user:wrong"))
	w.Sh(fetch, harness.Profile("wide")).Fails(t, "502")
	assert.Equal(t, "the cause", w.awaitRecord(t, "api.example.test:80 failed *.example.test:80").Detail, "the proxy answered 407")
}

func TestGatewayResolvesAsTheHostDoes(t *testing.T) {
	files := settings("", map[string]string{"wide": `allow = ["*.example.test:80", "wiki:80"]`})
	w := newWorld(t, files, harness.Busybox())
	assert.NoError(t, w.WriteFile("/etc/resolv.conf", "nameserver 127.0.0.1\n")) // where none listens
	assert.NoError(t, w.WriteFile("/etc/hosts", mocknet.Public+" wiki Listed.example.test\n"))
	// The engine's settings for names have no say.
	b := w.start(t, harness.Bellglass, harness.BusyboxImage, harness.Profile("wide"), "--dns="+mocknet.Public)

	b.sh("wget -qO- http://wiki http://listed.example.test").Prints(t, "hello\nhello")
	b.sh(fetch).Fails(t, "502")
	assert.Equal(t, "the cause", w.awaitRecord(t, "api.example.test:80 failed *.example.test:80").Detail, "the name does not resolve")

	const config = "/etc/bellglass/config.toml"
	assert.NoError(t, w.WriteFile(config, files[config]+"[egress]\nnameservers = [\""+mocknet.Public+"\"]\n"))
	w.Sh(fetch, harness.Profile("wide")).Prints(t, "hello")

	// A laptop joins another network while the sandbox runs.
	assert.NoError(t, w.WriteFile("/etc/resolv.conf", "nameserver "+mocknet.Public+"\n"))
	b.sh("until "+fetch+"; do sleep 1; done").Prints(t, "hello")
}

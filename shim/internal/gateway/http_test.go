package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

func inspecting(t testing.TB, most units.Size, requests ...string) Settings {
	t.Helper()
	rules := profiles.HostRules{MaxRequest: most, Secrets: []profiles.Secret{{File: "/key", Header: "Authorization", Prefix: "Bearer "}}}
	for _, text := range requests {
		rule, err := profiles.ParseRequestRule(text)
		assert.NoError(t, err)
		rules.Requests = append(rules.Requests, rule)
	}
	s := Settings{Policy: policy(t, testHost, testHost+":80")}
	s.Policy.Hosts = map[string]profiles.HostRules{testHost: rules}
	return s
}

// ask sends one request's text, and returns the status of the reply.
func ask(t *testing.T, conn io.ReadWriter, request string) int {
	t.Helper()
	send(t, conn, request)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.NoError(t, err)
	if reply.StatusCode != http.StatusSwitchingProtocols {
		_, err = io.Copy(io.Discard, reply.Body)
		assert.NoError(t, err)
	}
	return reply.StatusCode
}

func (r *rig) dialTLS() *tls.Conn {
	return tls.Client(r.dial(testHost, 443), &tls.Config{ServerName: testHost, RootCAs: r.roots})
}

func TestEveryRequestOnAConnectionIsChecked(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":8080")})
	r.serveHTTP(false, nil)
	conn := r.dial(testHost, 8080)
	assert.Equal(t, "its own host", ask(t, conn, "GET /a//b?c=%zz;d HTTP/1.1\r\nHost: API.example.test.:8080\r\n\r\n"), 200)
	assert.Equal(t, "another", ask(t, conn, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"), 403)
	assert.Equal(t, "an upgrade", ask(t, conn, "GET / HTTP/1.1\r\nHost: "+testHost+"\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n"), 200)
	const hidden = "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
	assert.Equal(t, "two lengths", ask(t, conn, "POST / HTTP/1.1\r\nHost: "+testHost+"\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n24\r\n"+hidden+"\r\n0\r\n\r\n"), 200)
	served := r.served()
	assert.Equal(t, "requests served", len(served), 3)
	assert.Equal(t, "the target", served[0].RequestURI, "/a//b?c=%zz;d")
	assert.Equal(t, "headers added", len(served[0].Header), 0)
	assert.Equal(t, "the upgrade", served[1].Header.Get("Upgrade"), "")
	assert.Equal(t, "the second length", served[2].Header.Get("Content-Length"), "")
}

// As in printf 'GET ...' | nc HOST 80.
func TestClientThatHasFinishedSendingGetsItsReply(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":80")})
	r.serveHTTP(false, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(50 * time.Millisecond) // for the client's end to arrive first
		_, _ = io.WriteString(w, "the reply")
	})
	conn := r.dial(testHost, 80)
	send(t, conn, strings.Repeat("GET / HTTP/1.1\r\nHost: "+testHost+"\r\n\r\n", 2))
	assert.NoError(t, conn.CloseWrite())
	assert.Equal(t, "the replies", strings.Count(awaitEnd(t, conn), "the reply"), 2)
}

func TestCleartextHTTP2IsCheckedToo(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":8080")})
	r.serveHTTP(false, nil)
	client, protocols := r.client(8080), new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	client.Transport.(*http.Transport).Protocols = protocols
	for host, want := range map[string]int{testHost: 200, "other.test": 403} {
		reply, err := client.Get("http://" + host + ":8080/")
		assert.NoError(t, err)
		assert.Equal(t, host, reply.StatusCode, want)
	}
	assert.Equal(t, "requests served", len(r.served()), 1)
	assert.Equal(t, "their protocol", r.served()[0].ProtoMajor, 2)
}

func TestRequestRules(t *testing.T) {
	r := newRig(t, inspecting(t, 10, "GET /v1/models/*", "* /open/**"))
	r.serveHTTP(true, nil)
	for request, want := range map[string]struct {
		status int
		path   string
	}{
		"GET /v1/models/a?x=1":          {200, "/v1/models/a?x=1"},
		"GET /admin/..//v1/./models/a":  {403, ""},
		"GET /open/a/..//100%25|":       {200, "/open/a/..//100%25|"},
		"PUT /open/@scope%2fname/":      {200, "/open/@scope%2fname/"},
		"GET https://" + testHost + "/": {403, ""},
		"DELETE /v1/models/a":           {403, ""},
		"get /v1/models/a":              {403, ""},
		"GET /v1/models/a%2Fb":          {403, ""},
		"GET /open/%2e%2E/admin":        {403, ""},
		"GET /open/..;/admin":           {403, ""},
		"GET /open/..%2fadmin":          {403, ""},
		"GET /open/..\\admin":           {403, ""},
		"GET /open/%252e%252e/admin":    {403, ""},
		"OPTIONS *":                     {403, ""},
		"TRACE /open":                   {403, ""},
	} {
		before := len(r.served())
		assert.Equal(t, request, ask(t, r.dialTLS(), request+" HTTP/1.1\r\nHost: "+testHost+"\r\n\r\n"), want.status)
		path := ""
		for _, served := range r.served()[before:] {
			path += served.RequestURI
		}
		assert.Equal(t, "what the server got of "+request, path, want.path)
	}
	assert.Equal(t, "the record", r.await(wire.Allowed, "GET /v1/models/*").Detail, "GET /v1/models/a")
	conn := r.dialTLS()
	send(t, conn, "GET /v1//models/a HTTP/1.0\r\n\r\n")
	assert.Contains(t, awaitEnd(t, conn), "403 Forbidden", "hint: servers read this path in different ways")

	before, start := len(r.served()), "POST /open HTTP/1.1\r\nHost: "+testHost+"\r\n"
	assert.Equal(t, "an override", ask(t, r.dialTLS(), start+"X_HTTP-Method-Override: DELETE\r\n\r\n"), 403)
	assert.Equal(t, "a large body", ask(t, r.dialTLS(), start+"Content-Length: 11\r\n\r\n12345678901"), 413)
	assert.Equal(t, "a WebSocket", ask(t, r.dialTLS(), start+"Connection: upgrade\r\nUpgrade: WebSocket\r\n\r\n"), 413)
	assert.Equal(t, "requests served", len(r.served()), before)
	assert.Equal(t, "a body that fits", ask(t, r.dialTLS(), start+"Content-Length: 10\r\n\r\n1234567890"), 200)
	assert.Equal(t, "a large stream", ask(t, r.dialTLS(), start+"Transfer-Encoding: chunked\r\n\r\nb\r\n12345678901\r\n0\r\n\r\n"), 413)
}

func TestOverridesAreRefusedWithRulesOrSecrets(t *testing.T) {
	for name, rules := range map[string][]string{"rules": {"POST /x"}, "a secret alone": nil} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inspecting(t, 0, rules...))
			r.serveHTTP(true, nil)
			post := func(query, header string) int {
				return ask(t, r.dialTLS(), "POST /x"+query+" HTTP/1.1\r\nHost: API.example.test.\r\n"+header+"\r\n")
			}
			for _, query := range []string{"?_method=DELETE", "?a=b;%5FMethod=DELETE", "?a&.method=DELETE", "?$httpMethod=DELETE", "?_method%00%zz=DELETE", "?a#_method"} {
				assert.Equal(t, query, post(query, ""), 403)
			}
			for _, header := range []string{"X-HTTP-Method-Override: TRACE", "X.HTTP.Method.Override: DELETE", "X-Original-URI: /admin"} {
				assert.Equal(t, header, post("", header+"\r\n"), 403)
			}
			assert.Equal(t, "an ordinary request", post("?method=a&b=_method", "X_Forwarded_Host: other.test\r\nX-Forwarded-Uri: /admin\r\n"), 200)
			served := r.served()
			assert.Equal(t, "requests served", len(served), 1)
			assert.Equal(t, "the host", served[0].Host, testHost)
			assert.Equal(t, "the headers", strings.Join(slices.Sorted(maps.Keys(served[0].Header)), " "), "Authorization")
		})
	}
}

func TestNoRequestFollowsABodyThatMayGoUnread(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":80")})
	r.serveHTTP(false, func(http.ResponseWriter, *http.Request) {})
	for i, start := range []string{"POST / HTTP/1.1", "GET / HTTP/1.1\r\nConnection: keep-alive", "POST / HTTP/1.1\r\nExpect: 100-continue"} {
		assert.Equal(t, start, ask(t, r.dial(testHost, 80), start+"\r\nHost: "+testHost+"\r\nContent-Length: 1\r\n\r\nx"), 200)
		assert.Equal(t, "the server's connection ends after "+start, r.served()[i].Close, i > 0)
	}
}

func TestSecretGoesOverVerifiedTLSToItsHostAlone(t *testing.T) {
	const request = "GET / HTTP/1.1\r\nHost: " + testHost + "\r\nAuthorization: Bearer placeholder\r\nConnection: Authorization\r\n\r\n"
	t.Run("TLS", func(t *testing.T) {
		r := newRig(t, inspecting(t, 0))
		r.serveHTTP(true, nil)
		conn := r.dialTLS()
		assert.Equal(t, "the status", ask(t, conn, request), 200)
		assert.Equal(t, "another host", ask(t, conn, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"), 403)
		assert.Equal(t, "a plain URL", ask(t, conn, "GET http://"+testHost+"/ HTTP/1.1\r\nHost: other.test\r\n\r\n"), 200)
		assert.Equal(t, "requests served", len(r.served()), 2)
		for _, served := range r.served() {
			assert.Equal(t, "the header", strings.Join(served.Header["Authorization"], ","), "Bearer "+testSecret)
			assert.Equal(t, "the host", served.Host, testHost)
		}
	})
	for _, port := range []uint16{80, 443} {
		t.Run("plain HTTP", func(t *testing.T) {
			r := newRig(t, inspecting(t, 0))
			r.serveHTTP(false, nil)
			assert.Equal(t, "the status", ask(t, r.dial(testHost, port), strings.Replace(request, "/", "https://"+testHost+"/", 1)), 200)
			assert.Equal(t, "the header", r.served()[0].Header.Get("Authorization"), "")
		})
	}
	t.Run("an impostor", func(t *testing.T) {
		r := newRig(t, inspecting(t, 0))
		r.dialer.roots = x509.NewCertPool
		r.serveHTTP(true, nil)
		assert.Equal(t, "the status", ask(t, r.dialTLS(), request), 502)
		assert.Equal(t, "the cause", r.await(wire.Failed, testHost).Detail, "the server's certificate is not valid")
		assert.Equal(t, "requests served", len(r.served()), 0)
	})
	t.Run("a server that babbles it", func(t *testing.T) {
		r := newRig(t, inspecting(t, 0))
		r.serverTLS.NextProtos = nil
		r.serveHTTP(true, func(w http.ResponseWriter, request *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, request.Header.Get("Authorization")+"\r\n\r\n")
		})
		if _, err := r.client(443).Get("https://" + testHost); err == nil || strings.Contains(err.Error(), testSecret) {
			t.Errorf("the request ended with %v", err)
		}
		assert.Equal(t, "requests served", len(r.served()), 1)
		r.await(wire.Allowed, testHost) // which also searches the records for it
	})
}

func TestStreamsFlowBothWaysUnbuffered(t *testing.T) {
	for _, major := range []int{1, 2} {
		t.Run("", func(t *testing.T) {
			r := newRig(t, inspecting(t, 0))
			if major == 1 {
				r.serverTLS.NextProtos, r.front.NextProtos = nil, nil
			}
			r.serveHTTP(true, func(w http.ResponseWriter, request *http.Request) {
				control := http.NewResponseController(w)
				_ = control.EnableFullDuplex()
				for lines := bufio.NewScanner(request.Body); lines.Scan(); _ = control.Flush() {
					_, _ = w.Write(lines.Bytes())
				}
				w.Header().Set(http.TrailerPrefix+"Outcome", "done")
			})
			body, upload := io.Pipe()
			go func() { _, _ = io.WriteString(upload, "one\n") }()
			reply, err := r.client(443).Post("https://"+testHost, "text/plain", body)
			assert.NoError(t, err)
			receive(t, reply.Body, "one")
			send(t, upload, "two\n")
			receive(t, reply.Body, "two")
			assert.NoError(t, upload.Close())
			_, err = io.ReadAll(reply.Body)
			assert.NoError(t, err)
			assert.Equal(t, "the trailer", reply.Trailer.Get("Outcome"), "done")
			assert.Equal(t, "the protocols", [2]int{reply.ProtoMajor, r.served()[0].ProtoMajor}, [2]int{major, major})
		})
	}
}

func TestAbandonedRequestsCannotPileUpSockets(t *testing.T) {
	s := inspecting(t, 0)
	s.Policy.MaxConnections = 2
	r := newRig(t, s)
	dialled := make(chan struct{})
	r.serveTCP(func(conn net.Conn) {
		dialled <- struct{}{}
		_, _ = io.Copy(io.Discard, conn) // and never answers the hello
	})
	client := r.client(443)
	for range r.outgoing.most {
		ctx, abandon := context.WithCancel(t.Context())
		go func() { <-dialled; abandon() }()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+testHost, nil)
		assert.NoError(t, err)
		if _, err := client.Do(request); !errors.Is(err, context.Canceled) {
			t.Fatalf("the request ended with %v", err)
		}
		eventually(t, "the request has ended", func() bool { return len(r.gateway.requests.holders()) == 0 })
	}
	reply, err := client.Get("https://" + testHost)
	assert.NoError(t, err)
	assert.Equal(t, "the status of one more", reply.StatusCode, http.StatusTooManyRequests)
	assert.Equal(t, "dials", r.dials.Load(), 8)
}

func TestWebSocket(t *testing.T) {
	r := newRig(t, inspecting(t, 0, "GET /socket"))
	r.serveHTTP(true, func(w http.ResponseWriter, request *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: "+request.Header.Get("Upgrade")+"\r\n\r\n")
			echo(conn)
		}
	})
	conn := r.dialTLS()
	assert.Equal(t, "the status", ask(t, conn, "GET /socket HTTP/1.1\r\nHost: "+testHost+"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"), 101)
	send(t, conn, "frame")
	receive(t, conn, "frame")
}

func TestInspectedHostTakesNoOtherProtocol(t *testing.T) {
	r := newRig(t, inspecting(t, 0))
	for _, opening := range []string{"\x00opaque", "SSH-2.0-test\r\n"} {
		conn := r.dial(testHost, 443)
		send(t, conn, opening)
		awaitEnd(t, conn)
	}
	r.await(wire.Blocked, wire.EgressProtocol)
	assert.Equal(t, "dials", r.dials.Load(), 0)
}

package gateway

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

const (
	plainGet   = "GET / HTTP/1.1\r\nHost: " + testHost + "\r\n\r\n"
	emptyReply = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

// serveCarelessly answers a connection's first head with reply, whatever it asks
// for. It then reads to the end, and yields what came after that head.
func (r *rig) serveCarelessly(encrypted bool, reply string) <-chan string {
	r.serverTLS.NextProtos = nil
	rests := make(chan string, 8)
	r.serveTCP(func(conn net.Conn) {
		if encrypted {
			conn = tls.Server(conn, r.serverTLS)
		}
		from := bufio.NewReader(conn)
		if _, err := readHead(from); err == nil {
			_, _ = io.WriteString(conn, reply)
			rest, _ := io.ReadAll(from)
			rests <- string(rest)
		}
	})
	return rests
}

func postOf(length int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", testHost, length)
}

func TestNoSecretFollowsABody(t *testing.T) {
	const body = "POST /unjudged HTTP/1.1\r\nContent-Length: 200\r\n\r\n"
	t.Run("HTTP/1", func(t *testing.T) {
		r := newRig(t, inspecting(t, 0))
		rests, conn := r.serveCarelessly(true, emptyReply), r.dialTLS()
		assert.Equal(t, "the first", ask(t, conn, postOf(len(body))+body), 200)
		send(t, conn, plainGet)
		eventually(t, "the server is dialled again", func() bool { return r.dials.Load() == 2 })
		receive(t, conn, emptyReply)
		assert.Equal(t, "what followed the first head", <-rests, body)
	})
	t.Run("HTTP/2", func(t *testing.T) {
		r := newRig(t, inspecting(t, 0))
		r.serverTLS.NextProtos = nil
		r.serveHTTP(true, nil)
		assert.Equal(t, "dials", r.postThrice(), 3)
	})
	t.Run("HTTP/2 to the server too, where no body can pass for a request", func(t *testing.T) {
		r := newRig(t, inspecting(t, 0))
		r.serveHTTP(true, nil)
		assert.Equal(t, "dials", r.postThrice(), 1)
	})
}

func (r *rig) postThrice() (dials int64) {
	client := r.client(443)
	for range 3 {
		reply, err := client.Post("https://"+testHost, "text/plain", strings.NewReader("x"))
		assert.NoError(r.t, err)
		receive(r.t, reply.Body, "got 1")
		assert.NoError(r.t, reply.Body.Close())
	}
	return r.dials.Load()
}

func TestRequestAfterAnEarlyReplyOrAnIgnoredCloseHasANewConnection(t *testing.T) {
	const denial = "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n"
	large := strings.Repeat("x", 3<<20)
	for name, c := range map[string]struct {
		way                 route
		before, after, rest string
	}{
		"early":              {route{port: 80}, postOf(len(large)), large, large},
		"early with a table": {route{443, true, true}, postOf(len(large)), large, large},
		"an ignored close":   {route{port: 80}, strings.Replace(postOf(1), "POST", "GET", 1) + "x", "", "x"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.way.rig(t)
			rests := r.serveCarelessly(c.way.encrypted, denial)
			var conn net.Conn = r.dial(testHost, c.way.port)
			if c.way.encrypted {
				conn = tls.Client(conn, &tls.Config{ServerName: testHost, RootCAs: r.roots})
			}
			assert.Equal(t, "the first", ask(t, conn, c.before), 401)
			assert.Equal(t, "the second", ask(t, conn, c.after+plainGet), 401)
			assert.Equal(t, "the body alone followed the first head", <-rests == c.rest, true)
		})
	}
}

func TestNoSecretFollowsAReplyThatWasNotUnderstood(t *testing.T) {
	for method, reply := range map[string]string{
		"GET": "HTTP/1.1 101 Yes\r\nUpgrade: websocket\r\n\r\n", "HEAD": "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx",
	} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t, inspecting(t, 0))
			rests, conn := r.serveCarelessly(true, reply), r.dialTLS()
			send(t, conn, strings.Replace(plainGet, "GET", method, 1))
			receive(t, conn, reply)
			send(t, conn, plainGet)
			_ = conn.CloseWrite() // it may have been reset by now
			assert.Equal(t, "what followed", <-rests, "")
			r.await(wire.Blocked, wire.EgressProtocol)
		})
	}
}

func TestLookalikesOfFramingHeadersAreRemoved(t *testing.T) {
	r := newRig(t, inspecting(t, 0))
	r.serveHTTP(true, nil)
	assert.Equal(t, "the status", ask(t, r.dialTLS(), "GET / HTTP/1.1\r\nTransfer_Encoding: chunked\r\ncontent.length: 5\r\n\r\n"), 200)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+testHost, nil)
	assert.NoError(t, err)
	request.Header.Set("Content_Length", "5")
	_, err = r.client(443).Do(request)
	assert.NoError(t, err)
	assert.Equal(t, "headers in HTTP/1, with the secret", len(r.served()[0].Header), 1)
	assert.Equal(t, "the header in HTTP/2", r.served()[1].Header.Get("Content_Length"), "")
}

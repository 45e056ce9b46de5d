package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

const otherHost = "other.example.test"

// hangingRig has a server that echoes one line's worth, and then hangs.
func hangingRig(t *testing.T, most int64) (r *rig, open func(host string) *net.TCPConn) {
	s := Settings{Policy: policy(t, "*.example.test:7")}
	s.Policy.MaxConnections = most
	r = newRig(t, s)
	r.serveTCP(func(conn net.Conn) {
		for range 2 {
			_, _ = io.CopyN(conn, conn, 2)
		}
		<-t.Context().Done()
	})
	return r, func(host string) *net.TCPConn {
		conn := r.dial(host, 7)
		send(t, conn, "1\n")
		receive(t, conn, "1\n")
		return conn
	}
}

func awaitReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection ended with %v, not a reset", err)
	}
}

func TestAbandonedConnectionsGiveUpTheirSlots(t *testing.T) {
	r, open := hangingRig(t, 8)
	bystander := open(otherHost)
	for range 20 {
		assert.NoError(t, open(testHost).Close())
	}
	open(otherHost)
	send(t, bystander, "2\n")
	receive(t, bystander, "2\n")
	assert.Equal(t, "the host that made room", r.await(wire.Failed, wire.EgressLimit).Host, testHost)
}

func TestHostsShareTheSlots(t *testing.T) {
	r, open := hangingRig(t, 4)
	hog := []*net.TCPConn{open(testHost), open(testHost), open(testHost), open(testHost)}
	awaitReset(t, r.dial(testHost, 7))
	others := []*net.TCPConn{open(otherHost), open(otherHost)}
	// With equal shares, neither gains at the other's cost.
	awaitReset(t, r.dial(testHost, 7))
	awaitReset(t, r.dial(otherHost, 7))
	alive := func(conns []*net.TCPConn) (n int) {
		for _, conn := range conns {
			_, _ = io.WriteString(conn, "2\n") // the read fails too
			if _, err := conn.Read(make([]byte, 2)); err == nil {
				n++
			}
		}
		return n
	}
	assert.Equal(t, "each host's connections", [2]int{alive(hog), alive(others)}, [2]int{2, 2})
}

func TestHungRequestsLeaveRoomForAnotherHost(t *testing.T) {
	s := Settings{Policy: policy(t, "*.example.test:80")}
	s.Policy.MaxConnections = 4
	r := newRig(t, s)
	r.serveHTTP(false, func(_ http.ResponseWriter, request *http.Request) {
		if request.Host == testHost {
			<-request.Context().Done()
		}
	})
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	client := http.Client{Transport: &http.Transport{Protocols: &protocols, MaxConnsPerHost: 1, DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		return r.dial(host, 80), err
	}}}
	for range 4 {
		go func() { _, _ = client.Get("http://" + testHost) }() // it hangs
	}
	eventually(t, "four requests hang", func() bool { return len(r.served()) == 4 })
	for _, c := range []struct {
		host   string
		status int
	}{{testHost, http.StatusTooManyRequests}, {otherHost, http.StatusOK}} {
		reply, err := client.Get("http://" + c.host)
		assert.NoError(t, err)
		assert.Equal(t, c.host, reply.StatusCode, c.status)
	}
}

func TestClosingAHostResetsItsConnectionsAlone(t *testing.T) {
	r, open := hangingRig(t, 0)
	closed, kept := open(testHost), open(otherHost)
	r.setReach(Reach{Allow: []profiles.Destination{{Host: otherHost, Port: 7}}})
	awaitReset(t, closed)
	awaitReset(t, r.dial(testHost, 7)) // by the address that a client remembers
	r.await(wire.Blocked, wire.EgressNotAllowed)
	send(t, kept, "2\n")
	receive(t, kept, "2\n")
}

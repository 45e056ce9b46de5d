package ports

import (
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
)

// A fixed port stays a socket's own while it does not listen. Each test has a
// loopback address to itself, where no other program's connection takes one.
func fixedListener(t *testing.T, host byte) *net.TCPListener {
	first, err := listen(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 15, host}), 0))
	assert.NoError(t, err)
	assert.NoError(t, first.Close())
	again, err := listen(addressOf(first))
	assert.NoError(t, err)
	return again
}

func TestProbedPortListensOnlyWithItsServer(t *testing.T) {
	r := unserved(t, 8, fixedListener(t, 1))
	assert.NoError(t, r.add(fixedListener(t, 2), 0, true))
	r.Serve(func() {})
	await := func(want error) {
		t.Helper()
		for limit := time.Now().Add(time.Minute); ; time.Sleep(restPerPort) {
			conn, err := net.Dial("tcp4", addressOf(r.entrances[1].listener).String())
			if err == nil {
				_ = conn.Close()
			}
			if errors.Is(err, want) {
				return
			} else if time.Now().After(limit) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
	}
	server := &entrance{listener: r.inside}
	for range 2 {
		r.Recheck()
		await(nil)
		// Nothing reports this, but a client's refused connection shows it.
		assert.NoError(t, server.setListening(false))
		await(unix.ECONNREFUSED)
		assert.NoError(t, server.setListening(true))
	}
}

func TestServerNeverSeesAKnock(t *testing.T) {
	r := newRig(t, 1)
	assert.NoError(t, r.knock(0))
	// The first connection that it accepts is the one that follows.
	client, server := r.pair()
	say(t, client, server, "no knock")
}

func TestOnlyAFewConnectionsHaveWideBuffers(t *testing.T) {
	r := newRig(t, maxWide+1)
	for i := range maxWide + 1 {
		client, server := r.pair()
		say(t, client, server, "hello")
		var segment int
		(&side{TCPConn: server}).inspect(func(fd int) { segment, _ = unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_MAXSEG) })
		assert.Equal(t, "it is narrow", segment <= narrowBuffer/4, i == maxWide)
	}
}

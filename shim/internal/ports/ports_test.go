package ports

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

// A rig publishes a listener on loopback, which stands in for a sandbox's.
type rig struct {
	*Publisher
	t      *testing.T
	inside *net.TCPListener
	uses   atomic.Int64
}

var anyPort = netip.AddrPortFrom(loopback, 0)

func newRig(t *testing.T, connections int) *rig {
	inside, err := listen(anyPort)
	assert.NoError(t, err)
	r := unserved(t, connections, inside)
	r.Serve(func() { r.uses.Add(1) })
	return r
}

func unserved(t *testing.T, connections int, inside *net.TCPListener) *rig {
	t.Parallel()
	p, err := listenOn([]profiles.Port{{Host: anyPort}}, connections)
	assert.NoError(t, err)
	p.dial = func(ctx context.Context, _ uint16, prepare func(int) error) (*net.TCPConn, error) {
		dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error { return control(raw, prepare) }}
		return dialer.DialTCP(ctx, "tcp4", netip.AddrPort{}, addressOf(inside))
	}
	t.Cleanup(func() {
		_ = inside.Close()
		p.Close()
	})
	return &rig{Publisher: p, t: t, inside: inside}
}

func addressOf(l *net.TCPListener) netip.AddrPort { return l.Addr().(*net.TCPAddr).AddrPort() }

func (r *rig) address() netip.AddrPort { return addressOf(r.entrances[0].listener) }

func (r *rig) kept(conn *net.TCPConn, err error) *net.TCPConn {
	r.t.Helper()
	assert.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	assert.NoError(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func (r *rig) client() *net.TCPConn {
	return r.kept(net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(r.address())))
}

func (r *rig) pair() (client, server *net.TCPConn) {
	return r.client(), r.kept(r.inside.AcceptTCP())
}

func (r *rig) eachWay(try func(sender, receiver *net.TCPConn)) {
	client, server := r.pair()
	try(client, server)
	client, server = r.pair()
	try(server, client)
}

func say(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(from, text)
	assert.NoError(t, err)
	heard := make([]byte, len(text))
	_, err = io.ReadFull(to, heard)
	assert.NoError(t, err)
	assert.Equal(t, "what arrived", string(heard), text)
}

func wantReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); !errors.Is(err, unix.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestHalfCloseLeavesTheOtherWayOpen(t *testing.T) {
	bulk := bytes.Repeat([]byte("0123456789abcde"), 1<<19)
	sendAll := func(from, to *net.TCPConn) {
		go func() { _, _ = from.Write(bulk); _ = from.CloseWrite() }()
		got, err := io.ReadAll(to)
		assert.NoError(t, err)
		assert.Equal(t, "all arrived", bytes.Equal(got, bulk), true)
	}
	newRig(t, 2).eachWay(func(first, second *net.TCPConn) {
		sendAll(first, second)
		sendAll(second, first)
	})
}

func TestResetStaysAReset(t *testing.T) {
	newRig(t, 2).eachWay(func(sender, receiver *net.TCPConn) {
		say(t, sender, receiver, "half of it")
		assert.NoError(t, errors.Join(sender.SetLinger(0), sender.Close()))
		wantReset(t, receiver)
	})
}

func TestAnswerToAnUnreadRequestArrives(t *testing.T) {
	client, server := newRig(t, 1).pair()
	go func() { _, _ = client.Write(make([]byte, 64<<20)) }()
	_, err := server.Read(make([]byte, 1))
	assert.NoError(t, err)
	_, err = io.WriteString(server, "too large")
	assert.NoError(t, errors.Join(err, server.Close()))
	answer, _ := io.ReadAll(client) // a reset follows
	assert.Equal(t, "the answer", string(answer), "too large")
}

func TestNoServerIsAResetAndNoUse(t *testing.T) {
	r := newRig(t, 1)
	assert.NoError(t, r.inside.Close())
	conn, err := net.Dial("tcp4", r.address().String())
	if !errors.Is(err, unix.ECONNRESET) { // it may come before the dial returns
		assert.NoError(t, err)
		wantReset(t, conn)
	}
	assert.Equal(t, "uses", r.uses.Load(), 0)
}

func TestWebSocket(t *testing.T) {
	r := newRig(t, 1)
	go http.Serve(r.inside, websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) })) //nolint:errcheck // it ends with the rig
	conn, err := websocket.Dial("ws://"+r.address().String(), "", "http://localhost")
	assert.NoError(t, err)
	for _, message := range []string{"one", "two"} {
		before := r.uses.Load()
		say(t, conn, conn, message)
		assert.Equal(t, "a message is a use", r.uses.Load() > before, true)
	}
	assert.NoError(t, conn.Close())
}

func TestConnectionsPastTheLimitWait(t *testing.T) {
	r := newRig(t, 1)
	first, server := r.pair()
	second := r.client()
	assert.NoError(t, r.inside.SetDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := r.inside.Accept(); err == nil {
		t.Fatal("a second connection got in")
	}
	assert.NoError(t, errors.Join(first.Close(), server.Close(), r.inside.SetDeadline(time.Now().Add(time.Minute))))
	say(t, second, r.kept(r.inside.AcceptTCP()), "my turn")
}

func TestCloseEndsEveryConnectionAndFreesThePort(t *testing.T) {
	r := newRig(t, 3)
	idle, server := r.pair()
	say(t, server, idle, "unfinished")
	// Neither end of this one reads.
	client, server := r.pair()
	for _, conn := range []net.Conn{client, server} {
		assert.NoError(t, conn.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		_, _ = conn.Write(make([]byte, 64<<20))
	}
	r.Close()
	wantReset(t, idle)
	again, err := listen(r.address())
	assert.NoError(t, err)
	assert.NoError(t, again.Close())
}

func TestTakenPortLeavesTheOthersFree(t *testing.T) {
	taken, err := listen(anyPort)
	assert.NoError(t, err)
	defer func() { _ = taken.Close() }()
	free := netip.AddrPortFrom(loopback.Next(), addressOf(taken).Port())
	_, err = listenOn([]profiles.Port{{Host: free}, {Host: addressOf(taken)}}, 1)
	if err == nil {
		t.Fatal("a port was taken twice")
	}
	assert.Contains(t, err.Error(), addressOf(taken).String()+" is already in use", "hint: ")
	again, err := listen(free)
	assert.NoError(t, err)
	assert.NoError(t, again.Close())
}

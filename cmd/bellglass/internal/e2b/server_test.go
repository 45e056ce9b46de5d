package e2b

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
)

func TestSilentConnectionsMakeRoom(t *testing.T) {
	entered, leave := make(chan struct{}), make(chan struct{})
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		entered <- struct{}{}
		<-leave
	}))
	web.Config.ConnState = newLobby(2).track
	web.Start()
	defer web.Close()
	connect := func() net.Conn {
		conn, err := net.Dial("tcp", web.Listener.Addr().String())
		assert.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		assert.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn
	}
	call := func() net.Conn {
		conn := connect()
		_, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
		assert.NoError(t, err)
		<-entered
		return conn
	}
	first, silent, second, excess := call(), connect(), call(), connect()
	for _, closed := range []net.Conn{silent, excess} {
		_, err := closed.Read(make([]byte, 1))
		assert.Equal(t, "a connection with no request", err, io.EOF)
	}
	close(leave)
	for _, served := range []net.Conn{first, second} {
		status, _ := bufio.NewReader(served).ReadString('\n')
		assert.Contains(t, status, "200 OK")
	}
}

func TestTLSHasOneRequestAtATimeAndAShortLog(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NoError(t, err)
	var lines atomic.Int32
	s := emptyServer(1)
	s.Ready, s.Log = func(string) {}, func(string) { lines.Add(1) }
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.answer(ctx, listener, &tls.Config{Certificates: donor.TLS.Certificates}) }()

	for range 30 {
		conn, err := net.Dial("tcp", listener.Addr().String())
		assert.NoError(t, err)
		_, _ = io.WriteString(conn, "no handshake")
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
	if n := lines.Load(); n == 0 || n > 15 {
		t.Errorf("30 failed handshakes took %d lines of the log", n)
	}

	trusting := donor.Client().Transport.(*http.Transport).TLSClientConfig
	conn, err := tls.Dial("tcp", listener.Addr().String(), &tls.Config{RootCAs: trusting.RootCAs, NextProtos: []string{"h2", "http/1.1"}})
	assert.NoError(t, err)
	assert.Equal(t, "the protocol", conn.ConnectionState().NegotiatedProtocol, "http/1.1")
	_ = conn.Close()
	stop()
	assert.NoError(t, <-ended)
}

func TestAListWaitsItsTurn(t *testing.T) {
	s := emptyServer(1)
	gone, leave := context.WithCancel(t.Context())
	leave()
	assert.NoError(t, s.list(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)))
	for range maxLists {
		s.lists <- struct{}{}
	}
	assert.Equal(t, "one too many", s.list(httptest.NewRecorder(), httptest.NewRequestWithContext(gone, "GET", "/", nil)), context.Canceled)
}

func TestTheEndIsWithinTheProfilesTimeout(t *testing.T) {
	r := record{Started: time.Now().Add(-5 * time.Minute), Spent: 10 * time.Minute}
	for limits, want := range map[Limits]time.Duration{
		{Lifetime: 2 * time.Hour}:                          time.Hour,
		{Lifetime: 30 * time.Minute}:                       25 * time.Minute,
		{Lifetime: 2 * time.Hour, Total: 30 * time.Minute}: 15 * time.Minute,
	} {
		assert.Equal(t, "the time left", time.Until(limits.end(r, time.Hour)).Round(5*time.Minute), want)
	}
}

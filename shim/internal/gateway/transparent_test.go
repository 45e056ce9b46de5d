package gateway

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

// A route is one of the ways in which the gateway carries a connection.
type route struct {
	port             uint16
	encrypted, table bool
}

func (way route) rig(t *testing.T) *rig {
	s := Settings{Policy: policy(t, fmt.Sprint(testHost, ":", way.port))}
	if way.table {
		s.Policy.Hosts = map[string]profiles.HostRules{testHost: {Requests: []profiles.RequestRule{{Method: "*", Path: "/**"}}}}
	}
	return newRig(t, s)
}

// Each side hears the same bytes, and the same ending, as without the gateway.
func TestStreamsPassAsTheyWouldDirectly(t *testing.T) {
	for name, way := range map[string]route{
		"HTTP": {port: 80}, "HTTP with a table": {80, false, true}, "HTTPS": {443, true, false}, "HTTPS with a table": {443, true, true}, "other": {port: 7},
	} {
		t.Run(name, func(t *testing.T) {
			r := way.rig(t)
			for seed := 0; seed < 100 && !t.Failed(); seed++ {
				s := diceFor(seed).httpScript(way.table)
				if way.port == 7 {
					s = diceFor(seed).otherScript()
				}
				direct, carried := r.perform(s, way, dialTCP(t, r.mock)), r.perform(s, way, r.dial(testHost, way.port))
				if direct != carried || strings.Contains(direct, "timeout") {
					t.Errorf("seed %d, which the %s ends with a %s\ndirectly:\n%s\nthrough the gateway:\n%s", seed, s.ender, s.ending, direct, carried)
				}
			}
			eventually(t, "every slot is free", func() bool { return len(r.connections.holders()) == 0 })
		})
	}
}

// perform plays both sides of a script, and returns what they heard.
func (r *rig) perform(s script, way route, tcp *net.TCPConn) string {
	served := make(chan string)
	go func() {
		server := actor{role: theServer}
		accept := func() error {
			_ = r.mock.(*net.TCPListener).SetDeadline(time.Now().Add(waitLimit))
			conn, err := r.mock.Accept()
			if err != nil {
				return err
			}
			_ = conn.SetDeadline(time.Now().Add(waitLimit))
			if server.tcp = conn.(*net.TCPConn); way.encrypted {
				server.tls = tls.Server(&server, r.serverTLS)
			}
			return nil
		}
		if carried := tcp.RemoteAddr().String() != r.mock.Addr().String(); carried && (way.table || !way.encrypted) {
			server.acceptNext = accept
		}
		if err := accept(); err != nil {
			served <- err.Error()
			return
		}
		served <- server.play(s)
	}()
	client := actor{role: theClient, tcp: tcp}
	if way.encrypted {
		client.tls = tls.Client(&client, &tls.Config{ServerName: testHost, RootCAs: r.roots})
	}
	return client.play(s) + <-served
}

// actor is one side of a connection. As a net.Conn it lies under its own TLS.
type actor struct {
	net.Conn
	role    role
	tcp     *net.TCPConn
	tls     *tls.Conn
	tcpEnds bool
	// acceptNext is set for a server whose requests the gateway reads.
	acceptNext func() error
}

func (a *actor) Read(p []byte) (int, error) {
	n, err := a.tcp.Read(p)
	a.tcpEnds = errors.Is(err, io.EOF)
	return n, err
}

func (a *actor) Write(p []byte) (int, error)    { return a.tcp.Write(p) }
func (*actor) SetWriteDeadline(time.Time) error { return nil }

func (a *actor) play(s script) (heard string) {
	defer func() { _ = a.tcp.Close() }()
	var stream io.ReadWriter = a
	if a.tls != nil {
		stream = a.tls
	}
	note := func(bytes []byte, how string) {
		heard += fmt.Sprintf("  the %s heard %d bytes, %.4x, %.200q%s\n", a.role, len(bytes), sha256.Sum256(bytes), bytes, how)
	}
	for i, turn := range s.turns {
		if i > 0 && s.turns[i-1].spends && a.acceptNext != nil {
			rest, err := io.ReadAll(stream)
			_ = a.tcp.Close()
			if err = errors.Join(err, a.acceptNext()); err != nil || len(rest) > 0 {
				note(rest, fmt.Sprint(" on a spent connection, then ", err))
				return heard
			}
			if a.tls != nil {
				stream = a.tls
			}
		}
		if turn.text == "" {
			continue // an empty write could be the one call that hears of a reset
		}
		if turn.speaker == a.role {
			at := len(turn.text) * (i % 3) / 3 // so that it may come in pieces
			_, _ = io.WriteString(stream, turn.text[:at])
			_, _ = io.WriteString(stream, turn.text[at:]) // the other side misses it
			continue
		}
		bytes := make([]byte, len(turn.text))
		if n, err := io.ReadFull(stream, bytes); err != nil {
			note(bytes[:n], ", then "+err.Error())
			return heard
		}
		note(bytes, "")
	}
	if s.ender == a.role && s.ending == "reset" {
		raw := newSocket(a.tcp)
		raw.flush()
		raw.reset()
		return heard
	}
	if s.ender == a.role {
		a.finish(s.ending == "close")
	}
	switch rest, err := io.ReadAll(stream); {
	case errors.Is(err, syscall.ECONNRESET):
		note(rest, ", then a reset")
	case err != nil:
		note(rest, ", then "+err.Error())
	default:
		note(rest, fmt.Sprint(", then the end; it was TCP's: ", a.tcpEnds))
		if s.ender != a.role {
			_, _ = io.WriteString(stream, s.lastWords)
			a.finish(true)
		}
	}
	return heard
}

func (a *actor) finish(politely bool) {
	if a.tls != nil && politely {
		_ = a.tls.CloseWrite()
	}
	_ = a.tcp.CloseWrite()
}

func TestListedChangesToARequest(t *testing.T) {
	const host, get, post = "Host: " + testHost + "\r\n", "GET / HTTP/1.1\r\n", "POST / HTTP/1.1\r\n"
	const inChunks = post + host + "Transfer-Encoding: chunked\r\n"
	for name, c := range map[string]struct {
		table      bool
		sent, want string
	}{
		"bare line feeds":  {false, "\nGET / HTTP/1.0\nA: b\n\n", "GET / HTTP/1.0\r\nA: b\r\n" + host + "\r\n"},
		"a whole URL":      {false, "GET http://" + testHost + "?a HTTP/1.1\r\nHost: other.test\r\n\r\n", "GET /?a HTTP/1.1\r\n" + host + "\r\n"},
		"an odd length":    {false, post + host + "Content-Length:\t01\r\nContent-Length: 01\r\n\r\nx", post + host + "Content-Length: 1\r\n\r\nx"},
		"two lengths":      {false, inChunks + "Content-Length: 1\r\n\r\n1;a=\"\r\nx\n0\r\nHost: a\r\n\r\n", inChunks + "\r\n1\r\nx\r\n0\r\n\r\n"},
		"another upgrade":  {false, get + host + "Connection: Upgrade, a, Host\r\nUpgrade: h2c\r\n\r\n", get + host + "Connection: a\r\n\r\n"},
		"a body in a GET":  {false, get + host + "Content-Length: 1\r\n\r\nx", get + host + "Content-Length: 1\r\nConnection: close\r\n\r\nx"},
		"a spelling stays": {false, get + "Host: API.example.test.\r\n\r\n", get + "Host: API.example.test.\r\n\r\n"},
		"with a table":     {true, post + "Host: API.example.test.\r\nForwarded: a\r\nTransfer-Encoding: Chunked\r\n\r\n0\r\nA: b\r\n\r\n", inChunks + "\r\n0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := route{port: 80, table: c.table}.rig(t)
			r.serveTCP(echo)
			conn := r.dial(testHost, 80)
			send(t, conn, c.sent)
			assert.NoError(t, conn.CloseWrite())
			assert.Equal(t, "what the server got", awaitEnd(t, conn), c.want)
		})
	}
}

func TestOnlyTheServersConsentEndsTheReadingOfRequests(t *testing.T) {
	const upgrade = "GET / HTTP/1.1\r\nHost: " + testHost + "\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
	const consent, foreign = "HTTP/1.1 101 Yes\r\nUpgrade: websocket\r\n\r\n", "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
	for reply, want := range map[string]string{
		consent: foreign, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" + consent: "", "HTTP/1.1 101 Yes\r\nUpgrade: h2c\r\n\r\n": "", "nonsense\n": "",
	} {
		t.Run("", func(t *testing.T) {
			r := route{port: 80}.rig(t)
			conn := r.dial(testHost, 80)
			send(t, conn, upgrade+foreign)
			assert.NoError(t, conn.CloseWrite())
			server, err := r.mock.Accept()
			assert.NoError(t, err)
			defer reset(server)
			receive(t, server, upgrade)
			send(t, server, reply)
			assert.Equal(t, "what followed "+reply, awaitEnd(t, server), want)
		})
	}
}

// The kernel tells of a reset only once, and here it tells the write.
func TestResetThatAWriteHeardOfIsNoCleanEnd(t *testing.T) {
	listener := listen(t)
	near := newSocket(dialTCP(t, listener))
	far, err := listener.Accept()
	assert.NoError(t, err)
	reset(far)
	eventually(t, "the reset has come", near.peerHasFinished)
	_, written := near.Write([]byte("x"))
	if _, read := near.Read(make([]byte, 1)); !errors.Is(written, syscall.ECONNRESET) || !errors.Is(read, syscall.ECONNRESET) {
		t.Errorf("the write ended with %v, and the read with %v", written, read)
	}
}

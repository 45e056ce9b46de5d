package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// getInCleartextHTTP2 makes a request, and drops its outcome.
func getInCleartextHTTP2(ctx context.Context, conn net.Conn, host string) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host, nil)
	_, _ = transport.RoundTrip(request)
}

func TestFailedDialIsRecordedOnceEvenIfItsRequestHasGone(t *testing.T) {
	for name, abandoned := range map[string]bool{"abandoned": true, "awaited": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Settings{Policy: policy(t, testHost+":80")})
			ctx, abandon := context.WithCancel(t.Context())
			defer abandon()
			r.dialer.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
				if abandoned {
					abandon()
					for len(r.gateway.requests.holders()) > 0 {
						time.Sleep(time.Millisecond)
					}
				}
				return nil, errors.New("no such name")
			}
			conn := r.dial(testHost, 80)
			getInCleartextHTTP2(ctx, conn, testHost)
			assert.Equal(t, "the cause", r.await(wire.Failed, testHost+":80").Detail, "the name does not resolve")
			reset(conn)
			r.running.Wait()
			assert.Equal(t, "records", len(r.decisions), 1)
		})
	}
}

func TestConnectionKeepsItsSlotUntilItsRequestsAreRecorded(t *testing.T) {
	r := newRig(t, Settings{Policy: policy(t, testHost+":80")})
	reporting, proceed := make(chan struct{}), make(chan struct{})
	r.report = func(e Event) {
		if e.Verdict == wire.Blocked {
			close(reporting)
			<-proceed
		}
	}
	conn := r.dial(testHost, 80)
	go getInCleartextHTTP2(t.Context(), conn, "other.test")
	<-reporting
	s := r.connections.holders()[0]
	s.abort()
	select {
	case <-s.ended:
		t.Error("the session ended before its request")
	case <-time.After(200 * time.Millisecond): // a slow machine can only hide the fault
	}
	close(proceed)
	eventually(t, "the slot is free", func() bool { return len(r.connections.holders()) == 0 })
}

func TestCutBodyIsNotCompleteInHTTP2(t *testing.T) {
	for name, cut := range map[string]bool{"cut": true, "closed": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inspecting(t, 0))
			r.serverTLS.NextProtos = nil
			r.serveTCP(func(tcp net.Conn) {
				conn := tls.Server(tcp, r.serverTLS)
				_, _ = readHead(bufio.NewReader(conn))
				if _, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nsome"); !cut {
					_ = conn.Close()
				}
			})
			reply, err := r.client(443).Get("https://" + testHost)
			assert.NoError(t, err)
			receive(t, reply.Body, "some")
			_, err = io.ReadAll(reply.Body)
			assert.Equal(t, "it broke off", err != nil, cut)
		})
	}
}

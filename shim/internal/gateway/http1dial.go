package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

var errLostTrack error = block(wire.EgressProtocol, "a request after a reply that is not valid HTTP")

func (d *dialogue) reachServer() error {
	if d.server == nil {
		ctx, release := context.WithCancel(d.ctx)
		server, err := d.connect(ctx)
		if err != nil {
			release()
			return err
		}
		d.server, d.release = server, release
	}
	server := d.server
	if d.encrypted {
		ctx, cancel := context.WithTimeout(d.ctx, dialTimeout)
		defer cancel()
		verified := secure(tls.Client, server, &tls.Config{ServerName: d.to.Host, RootCAs: d.gateway.dialer.roots(), NextProtos: []string{nameOfHTTP1}})
		if err := verified.HandshakeContext(ctx); err != nil {
			d.server.bottom().reset()
			d.forgetServer()
			if refused, ok := errors.AsType[*refusal](explainTLS(err)); ok {
				return refused
			}
			return failure("the server broke off TLS")
		}
		server = verified
	}
	d.toServer, d.replies = bufio.NewWriter(server), d.followReplies(d.client, server)
	return nil
}

// spends reports whether r must be the last on its connection to the server. One
// that leaves a body unread would join the next request, and its secret, to that body.
func (d *dialogue) spends(r request) bool {
	rules := d.gateway.Policy.Hosts[d.to.Host]
	return r.mayGoUnread() || r.length != 0 && (rules.Requests != nil || len(rules.Secrets) > 0)
}

// leaveServer ends a connection that must carry no further request. It returns
// nil if the client, which notices nothing, can go on over a new one.
func (d *dialogue) leaveServer(followed bool) error {
	r := d.replies
	if !followed && r.hungUp {
		<-r.ended
	}
	r.detach()
	switch {
	case r.endPassed: // the client knows, and will ask again elsewhere
		return pump(io.Discard, d.requests)
	case r.partial || !followed:
		return errLostTrack
	}
	// The server may still be reading the last body.
	under := r.server.bottom()
	_ = under.SetWriteDeadline(time.Now().Add(flushTimeout))
	_ = r.server.CloseWrite() // fails only if it has gone, or reads no more
	under.flush()
	under.resetOnClose(false)
	_ = under.Close()
	d.forgetServer()
	return nil
}

func (d *dialogue) forgetServer() {
	d.release()
	d.server, d.toServer, d.replies, d.spent = nil, nil, nil, false
}

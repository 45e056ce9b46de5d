package gateway

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	maxHeaders = 64 << 10
	// The names of the protocols in a TLS hello, and how HTTP/2 begins without one.
	nameOfHTTP1  = "http/1.1"
	nameOfHTTP2  = "h2"
	http2Opening = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
)

// serveHTTP serves a session without TLS to its end.
func (s *session) serveHTTP() {
	ahead := bufio.NewReader(s)
	isHTTP2 := true
	for n := 1; n <= len(http2Opening) && isHTTP2; n++ {
		start, _ := ahead.Peek(n) // the next read meets the error again
		isHTTP2 = string(start) == http2Opening[:n]
	}
	seen, _ := ahead.Peek(ahead.Buffered())
	if s.unread = slices.Concat(seen, s.unread); isHTTP2 {
		s.serveHTTP2(s, false)
	} else {
		s.serveHTTP1(s, false)
	}
}

// serveHTTPS decrypts a session with a host that has a table.
func (s *session) serveHTTPS() {
	client := secure(tls.Server, s, s.gateway.front)
	switch {
	case client.HandshakeContext(s.ctx) != nil:
		s.fail(failure("the client broke off TLS; it may not trust the sandbox's authority"))
	case client.ConnectionState().NegotiatedProtocol == nameOfHTTP2:
		s.serveHTTP2(client.Conn, true)
	default:
		s.serveHTTP1(client, true)
	}
}

// explainTLS keeps of a handshake's error only what no peer can have written.
func explainTLS(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure("the server's certificate is not valid")
	}
	return err
}

// refuseRequest records why a request goes no further, and words that as a reply.
func (s *session) refuseRequest(err error) (status int, text string) {
	var refused refusal
	if known, ok := errors.AsType[*recorded](err); ok {
		refused = known.refusal
	} else {
		refused = s.gateway.refuse(s.to, explainTLS(err))
	}
	status, text = http.StatusForbidden, "bellglass blocked this request to "+s.to.Host+" ("+refused.Error()+")"
	switch {
	case refused.verdict == wire.Failed:
		status, text = http.StatusBadGateway, "bellglass could not reach "+s.to.Host+": "+refused.detail
	case errors.Is(err, errMalformed):
		status = http.StatusBadRequest
	case refused.rule == wire.EgressRequestSize:
		status = http.StatusRequestEntityTooLarge
	case refused.rule == wire.EgressLimit:
		status = http.StatusTooManyRequests
	}
	if refused.hint != "" {
		text += "\nhint: " + refused.hint
	}
	return status, text
}

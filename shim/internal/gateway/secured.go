package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// errCut is the end of a TLS connection that came without TLS's own goodbye.
// Some programs take that for a truncation, so it is passed on as it came.
var errCut = errors.New("TLS ended without notice")

// secured is TLS over a link.
type secured struct {
	*tls.Conn
	under *watched
}

// secure takes tls.Client or tls.Server for side.
func secure(side func(net.Conn, *tls.Config) *tls.Conn, over link, config *tls.Config) secured {
	under := &watched{link: over}
	return secured{side(under, config), under}
}

func (s secured) bottom() *socket { return s.under.bottom() }

func (s secured) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil && s.under.ended {
		err = errCut
	}
	return n, err
}

func (s secured) CloseWrite() error { return errors.Join(s.Conn.CloseWrite(), s.under.CloseWrite()) }

// watched notes the end of its link.
type watched struct {
	link
	ended bool
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.link.Read(p)
	if isEnd(err) {
		w.ended, err = true, io.EOF
	}
	return n, err
}

// SetWriteDeadline keeps crypto/tls from giving up its goodbye to a slow reader.
func (*watched) SetWriteDeadline(time.Time) error { return nil }

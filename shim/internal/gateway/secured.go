package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// largestRecord is the most that one record of TLS takes on the wire.
const largestRecord = 5 + 16<<10 + 2<<10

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

// Read takes as many records as have come whole, where crypto/tls gives one.
func (s secured) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if len(p) > largestRecord && n >= smallBuffer {
		for whole := s.bottom().waiting() / largestRecord; whole > 0 && n < len(p) && err == nil; whole-- {
			var more int
			more, err = s.Conn.Read(p[n:])
			n += more
		}
	}
	if err != nil && s.under.ended {
		err = errCut
	}
	return n, err
}

// Write lets its records share packets, each of which costs gVisor dearly.
func (s secured) Write(p []byte) (int, error) {
	if len(p) > largestRecord {
		s.bottom().setOption(unix.IPPROTO_TCP, unix.TCP_CORK, 1)
		defer s.bottom().setOption(unix.IPPROTO_TCP, unix.TCP_CORK, 0)
	}
	return s.Conn.Write(p)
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

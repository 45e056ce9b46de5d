package gateway

import (
	"errors"
	"io"
	"net"
	"sync"
)

// A direction holds a small buffer while it waits, and a large one only while
// data keeps filling it.
const (
	smallBuffer = 4 << 10
	largeBuffer = 256 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// relay copies both ways until both have ended. fromClient reads the session.
func (s *session) relay(fromClient io.Reader) error {
	if err := s.dialServer(); err != nil {
		return err
	}
	// One side's reset must not look like a clean end to the other.
	copyOrAbort := func(to net.Conn, from io.Reader) error {
		err := pump(to, from)
		if err != nil && s.ctx.Err() == nil {
			reset(s.server)
			s.abort()
		}
		return err
	}
	var download sync.WaitGroup
	download.Go(func() { _ = copyOrAbort(s, s.server) })
	err := copyOrAbort(s.server, fromClient)
	download.Wait()
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	return nil
}

// pump copies up to the end of from, and passes that end on. It returns only
// errors of reading: after one of writing, the peer's last words may still be
// on their way in the other direction, which then meets the same error.
func pump(to net.Conn, from io.Reader) error {
	small := make([]byte, smallBuffer)
	for {
		n, more, err := forward(to, from, small)
		if more && n == len(small) {
			more, err = forwardBurst(to, from)
		}
		if !more {
			return err
		}
	}
}

// forwardBurst goes on for as long as data comes in large pieces.
func forwardBurst(to net.Conn, from io.Reader) (more bool, err error) {
	var step func() (int, bool, error)
	if direct := newSplicer(to, from); direct != nil {
		defer direct.close()
		step = direct.forward
	} else {
		large := largeBuffers.Get().(*[largeBuffer]byte)
		defer largeBuffers.Put(large)
		step = func() (int, bool, error) { return forward(to, from, large[:]) }
	}
	for {
		if n, more, err := step(); !more || n < smallBuffer {
			return more, err
		}
	}
}

func forward(to net.Conn, from io.Reader, buffer []byte) (n int, more bool, err error) {
	n, err = from.Read(buffer)
	if n > 0 {
		if _, err := to.Write(buffer[:n]); err != nil {
			return n, false, nil
		}
	}
	if errors.Is(err, io.EOF) {
		_ = closeWrite(to) // fails only if the peer has gone
		return n, false, nil
	}
	return n, err == nil, err
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

package gateway

import (
	"errors"
	"io"
	"sync"
)

// A direction holds a small buffer while it waits, and a large one only while
// data keeps filling it.
const (
	smallBuffer = 4 << 10
	largeBuffer = 256 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// errUnheard stands for any error of writing. It ends only its own direction:
// the peer's last words may still be on their way in the other.
var errUnheard = errors.New("the peer reads no more")

// isEnd reports whether the error of a read says that the peer has finished.
func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, errCut) }

// relay copies both ways until both have ended. fromClient reads the session.
func (s *session) relay(fromClient io.Reader) error {
	if err := s.dialServer(); err != nil {
		return err
	}
	var download sync.WaitGroup
	download.Go(func() { s.passEnd(s, pump(s, s.server)) })
	err := pump(s.server, fromClient)
	s.passEnd(s.server, err)
	download.Wait()
	s.flush()
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	return nil
}

// passEnd shows one peer how the other's stream ended.
func (s *session) passEnd(to link, how error) {
	switch {
	case errors.Is(how, io.EOF):
		_ = to.CloseWrite() // fails only if the peer has gone
	case errors.Is(how, errCut):
		_ = to.bottom().CloseWrite()
	case !errors.Is(how, errUnheard) && s.ctx.Err() == nil:
		to.bottom().flush()
		s.abort()
	}
}

// pump copies until a read fails, and returns that error or errUnheard.
func pump(to io.Writer, from io.Reader) error {
	small := make([]byte, smallBuffer)
	for {
		n, err := forward(to, from, small)
		if err == nil && n == len(small) {
			err = forwardBurst(to, from)
		}
		if err != nil {
			return err
		}
	}
}

// forwardBurst goes on for as long as data comes in large pieces.
func forwardBurst(to io.Writer, from io.Reader) error {
	var step func() (int, error)
	if direct := newSplicer(to, from); direct != nil {
		defer direct.close()
		step = direct.forward
	} else {
		large := largeBuffers.Get().(*[largeBuffer]byte)
		defer largeBuffers.Put(large)
		step = func() (int, error) { return forward(to, from, large[:]) }
	}
	for {
		if n, err := step(); err != nil || n < smallBuffer {
			return err
		}
	}
}

func forward(to io.Writer, from io.Reader, buffer []byte) (int, error) {
	n, err := from.Read(buffer)
	if n > 0 {
		if _, err := to.Write(buffer[:n]); err != nil {
			return n, errUnheard
		}
	}
	return n, err
}

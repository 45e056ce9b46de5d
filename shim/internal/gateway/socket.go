package gateway

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A server writes TLS in records of 16 KiB. Woken for each, we would give
	// gVisor a packet for each. So once gatherAfter bytes have come with none going
	// the other way, a read waits up to gatherFor until there are gatherBytes.
	gatherAfter = 1 << 20
	gatherBytes = 192 << 10
	gatherFor   = time.Millisecond
	// flushTimeout is how long the bytes before a reset may wait for their reader.
	flushTimeout = 5 * time.Second
)

// A link is a TCP connection, or TLS over one.
type link interface {
	net.Conn
	CloseWrite() error
	bottom() *socket
}

// socket is a TCP connection on which a broken stream never looks complete.
// Unless CloseWrite came first, its peer gets a reset, even if we are killed.
type socket struct {
	net.Conn
	raw syscall.RawConn
	// gathers is set on the server's side. streak counts towards gatherAfter.
	gathers bool
	streak  atomic.Int64

	mu sync.Mutex // guards wasReset, and the call that finds it out
	// wasReset is set once a call has heard of the peer's reset. The kernel tells only
	// one call, and shows the next read a clean end.
	wasReset bool
}

func newSocket(conn net.Conn) *socket {
	raw, _ := conn.(syscall.Conn).SyscallConn() // fails only for a nil connection
	s := &socket{Conn: conn, raw: raw}
	s.resetOnClose(true)
	return s
}

func (s *socket) bottom() *socket { return s }

// control ignores errors, which mean that the connection has ended.
func (s *socket) control(call func(fd int) error) {
	_ = s.raw.Control(func(fd uintptr) { _ = call(int(fd)) })
}

func (s *socket) resetOnClose(on bool) {
	var linger unix.Linger
	if on {
		linger.Onoff = 1
	}
	s.control(func(fd int) error { return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &linger) })
}

func (s *socket) CloseWrite() error {
	s.resetOnClose(false)
	s.control(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
	return nil
}

func (s *socket) reset() {
	s.resetOnClose(true)
	_ = s.Close()
}

func (s *socket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	var gathering *time.Timer
	n, err := s.receive(func(fd int) (int, error) {
		n, err := unix.Read(fd, p)
		if err == unix.EAGAIN && gathering == nil && s.gathers && s.streak.Load() >= gatherAfter {
			s.wakeAt(gatherBytes)
			gathering = time.AfterFunc(gatherFor, func() { s.wakeAt(1) })
		}
		return n, err
	})
	s.streak.Add(int64(n))
	if gathering != nil {
		if gathering.Stop() {
			s.wakeAt(1)
		} else if n < smallBuffer {
			s.streak.Store(0)
		}
	}
	return n, err
}

func (s *socket) wakeAt(bytes int) { s.setOption(unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) }

func (s *socket) setOption(level, option, value int) {
	s.control(func(fd int) error { return unix.SetsockoptInt(fd, level, option, value) })
}

// waiting counts the bytes that can be read at once.
func (s *socket) waiting() (bytes int) {
	s.control(func(fd int) (err error) {
		bytes, err = unix.IoctlGetInt(fd, unix.SIOCINQ)
		return err
	})
	return bytes
}

func (s *socket) receive(call func(fd int) (int, error)) (int, error) {
	n, err := whenReady(s.raw.Read, call)
	if n > 0 {
		return n, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.note(err); s.wasReset {
		return 0, unix.ECONNRESET
	}
	return 0, cmp.Or(err, io.EOF)
}

func (s *socket) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = s.send(func(fd int) (int, error) { return unix.Write(fd, p[written:]) })
	}
	return written, err
}

func (s *socket) send(call func(fd int) (int, error)) (int, error) {
	s.streak.Store(0)
	return whenReady(s.raw.Write, func(fd int) (int, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		n, err := call(fd)
		s.note(err)
		return n, err
	})
}

func (s *socket) note(err error) {
	s.wasReset = s.wasReset || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.ETIMEDOUT)
}

// whenReady makes a call on a socket, waiting for as long as it would block.
func whenReady(wait func(func(fd uintptr) bool) error, call func(fd int) (int, error)) (int, error) {
	var n int
	var callErr error
	err := wait(func(fd uintptr) bool {
		for n, callErr = call(int(fd)); callErr == unix.EINTR; {
			n, callErr = call(int(fd))
		}
		return callErr != unix.EAGAIN
	})
	return max(n, 0), cmp.Or(err, callErr)
}

func (s *socket) info() unix.TCPInfo {
	found := unix.TCPInfo{State: unix.BPF_TCP_CLOSE}
	s.control(func(fd int) error {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil {
			found = *info
		}
		return err
	})
	return found
}

// peerHasFinished reports whether the peer will send no more. It may have left.
func (s *socket) peerHasFinished() bool {
	state := s.info().State
	return state == unix.BPF_TCP_CLOSE_WAIT || state == unix.BPF_TCP_CLOSE
}

// flush waits until what was written has been sent, since a reset discards the rest.
func (s *socket) flush() {
	for end := time.Now().Add(flushTimeout); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if info := s.info(); info.State == unix.BPF_TCP_CLOSE || info.Notsent_bytes == 0 {
			return
		}
	}
}

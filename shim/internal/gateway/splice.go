package gateway

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// splicer moves bytes between two sockets through a pipe, without copying them.
type splicer struct {
	to, from syscall.RawConn
	pipe     [2]int
	moved    func(n int)
}

// newSplicer returns nil where bytes must pass through us, or no pipe can be had.
// It serves uploads only: gVisor takes spliced data far more slowly than copied.
func newSplicer(to io.Writer, from io.Reader) *splicer {
	if lines, ok := from.(*notHTTP); ok && lines.line.kind == other {
		from = lines.Reader
	}
	s, ok := from.(*session)
	if !ok || len(s.unread) > 0 {
		return nil
	}
	p := &splicer{moved: func(n int) { s.count(&s.sent, n) }}
	writer, canWrite := to.(syscall.Conn)
	reader, canRead := s.Conn.(syscall.Conn)
	if !canWrite || !canRead {
		return nil
	}
	var toErr, fromErr error
	p.to, toErr = writer.SyscallConn()
	p.from, fromErr = reader.SyscallConn()
	if toErr != nil || fromErr != nil || unix.Pipe2(p.pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	if _, err := unix.FcntlInt(uintptr(p.pipe[0]), unix.F_SETPIPE_SZ, largeBuffer); err != nil {
		p.close()
		return nil
	}
	return p
}

func (p *splicer) close() { _, _ = unix.Close(p.pipe[0]), unix.Close(p.pipe[1]) }

// forward is the function of that name, but leaves the stream's end to its caller.
func (p *splicer) forward() (n int, more bool, err error) {
	n, err = whenReady(p.from.Read, func(socket int) (int64, error) {
		return unix.Splice(socket, nil, p.pipe[1], nil, largeBuffer, unix.SPLICE_F_NONBLOCK)
	})
	if err != nil {
		return 0, false, err
	}
	for left := n; left > 0; {
		written, err := whenReady(p.to.Write, func(socket int) (int64, error) {
			return unix.Splice(p.pipe[0], nil, socket, nil, left, unix.SPLICE_F_NONBLOCK)
		})
		if err != nil {
			return n, false, nil
		}
		left -= written
		p.moved(written)
	}
	return n, true, nil
}

// whenReady makes a call on a socket, waiting for as long as it would block.
func whenReady(wait func(func(fd uintptr) bool) error, call func(socket int) (int64, error)) (int, error) {
	var n int64
	var callErr error
	err := wait(func(fd uintptr) bool {
		for n, callErr = call(int(fd)); callErr == unix.EINTR; {
			n, callErr = call(int(fd))
		}
		return callErr != unix.EAGAIN
	})
	if err == nil {
		err = os.NewSyscallError("splice", callErr)
	}
	return int(n), err
}

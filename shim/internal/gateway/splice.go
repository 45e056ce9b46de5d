package gateway

import (
	"io"

	"golang.org/x/sys/unix"
)

// splicer moves bytes between two sockets through a pipe, without copying them.
type splicer struct {
	to   *socket
	from *session
	pipe [2]int
}

// newSplicer returns nil where bytes must pass through us, or no pipe can be had.
// It serves uploads only: gVisor takes spliced data far more slowly than copied.
func newSplicer(to io.Writer, from io.Reader) *splicer {
	if lines, ok := from.(*notHTTP); ok && lines.line.kind == other {
		from = lines.Reader
	}
	client, isClient := from.(*session)
	server, isPlain := to.(*socket)
	if !isClient || !isPlain || len(client.unread) > 0 {
		return nil
	}
	p := &splicer{to: server, from: client}
	if unix.Pipe2(p.pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	if _, err := unix.FcntlInt(uintptr(p.pipe[0]), unix.F_SETPIPE_SZ, largeBuffer); err != nil {
		p.close()
		return nil
	}
	return p
}

func (p *splicer) close() { _, _ = unix.Close(p.pipe[0]), unix.Close(p.pipe[1]) }

// forward does what the function of that name does.
func (p *splicer) forward() (int, error) {
	n, err := p.from.receive(func(fd int) (int, error) { return splice(fd, p.pipe[1], largeBuffer) })
	for left := n; left > 0; {
		written, err := p.to.send(func(fd int) (int, error) { return splice(p.pipe[0], fd, left) })
		if err != nil {
			return n, errUnheard
		}
		left -= written
		p.from.count(&p.from.sent, written)
	}
	return n, err
}

func splice(from, to, most int) (int, error) {
	n, err := unix.Splice(from, nil, to, nil, most, unix.SPLICE_F_NONBLOCK)
	return int(n), err
}

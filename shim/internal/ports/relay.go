package ports

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 16 << 10
	// grace is how long a client may take to read the last words of a server that is gone.
	grace = time.Second
	// checkEvery is how often a client that has finished sending is looked for.
	checkEvery = 15 * time.Second
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

var (
	errBrokenOff = errors.New("the sender broke off")
	errUnwanted  = errors.New("the receiver is gone")
)

// A side is the shim's connection with the client, or with the server.
type side struct {
	*net.TCPConn
	// shut is set once all has been written to it.
	shut atomic.Bool
	// wide sides may hold a splice as well.
	wide bool
}

// relay carries bytes both ways and closes both sides. Each learns how the other
// ended: by a half-close, or by a reset. ctx ends with the sandbox.
func relay(ctx context.Context, client, server *side, used func()) {
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	defer closeBoth()
	// A sandbox that is gone sends no reset.
	defer context.AfterFunc(ctx, func() {
		now := time.Now()
		_, _ = server.CloseRead(), server.SetWriteDeadline(now)
		_, _ = client.SetReadDeadline(now), client.SetWriteDeadline(now.Add(grace))
	})()

	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if carry(client, server, used) != nil {
			closeBoth()
		}
	}()
	switch err := carry(server, client, used); {
	case ctx.Err() != nil:
	case errors.Is(err, errUnwanted):
		// A server may answer, and close, before it has read the request.
		_ = client.SetWriteDeadline(time.Now().Add(grace))
	case err != nil || !client.staysUntil(answered):
		closeBoth()
	}
	<-answered
}

// carry copies one direction to its end.
func carry(to, from *side, used func()) error {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	for {
		n, err := from.Read(chunk[:])
		if errors.Is(err, io.EOF) && from.hasFinished() {
			return to.finish()
		} else if err != nil {
			return errBrokenOff
		}
		used()
		if _, err = to.Write(chunk[:n]); err == nil && n == chunkSize && from.wide {
			// Bulk is spliced inside the kernel. This never waits for the sender.
			_, err = io.CopyN(to.TCPConn, from.TCPConn, min(from.waiting(), wideBuffer))
		}
		if err != nil {
			return errUnwanted
		}
	}
}

// finish sends the half-close, and lets the kernel deliver all before it even after Close.
func (s *side) finish() error {
	s.shut.Store(true)
	if errors.Join(s.SetLinger(-1), s.CloseWrite()) != nil {
		return errUnwanted
	}
	return nil
}

// hasFinished tells the peer's own half-close from the other causes of an EOF:
// our CloseRead, and a reset that a write has already reported.
func (s *side) hasFinished() bool {
	switch s.state() {
	case unix.BPF_TCP_CLOSE_WAIT, unix.BPF_TCP_LAST_ACK, unix.BPF_TCP_CLOSING:
		return true
	case unix.BPF_TCP_CLOSE:
		return s.shut.Load()
	}
	return false
}

// staysUntil watches a side that nobody reads any more. If it has left for good,
// a keepalive finds that out, and a silent server must not keep its slot.
func (s *side) staysUntil(done <-chan struct{}) bool {
	for s.hasFinished() {
		select {
		case <-done:
			return true
		case <-time.After(checkEvery):
		}
	}
	return false
}

// state is the kernel's TCP state, or zero after Close.
func (s *side) state() (state uint8) {
	s.inspect(func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			state = info.State
		}
	})
	return state
}

// waiting is how many bytes have arrived and are unread.
func (s *side) waiting() int64 {
	var bytes uint32
	s.inspect(func(fd int) { bytes, _ = unix.IoctlGetUint32(fd, unix.SIOCINQ) })
	return int64(bytes)
}

func (s *side) inspect(do func(fd int)) {
	if raw, err := s.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { do(int(fd)) })
	}
}

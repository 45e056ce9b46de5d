package ports

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// No cgroup of the sandbox's counts a connection's buffers, so only a few
// connections at a time get wide ones, of about 4 MiB in all.
const (
	maxWide = 8
	// wideBuffer bounds a splice, and each way of a client's socket, where the kernel doubles it.
	wideBuffer = 256 << 10
	// narrowBuffer is for each way of both sockets of any other connection.
	narrowBuffer = 32 << 10
	// backlog is how many connections wait in the kernel for each port.
	backlog = 512
)

func setBuffers(fd, size int) error {
	return errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, size),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, size),
	)
}

// resize fails only for a socket that is closed.
func resize(socket syscall.Conn, size int) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = control(raw, func(fd int) error { return setBuffers(fd, size) })
	}
}

func widen(fd int) error { return setBuffers(fd, wideBuffer) }

// narrow also keeps segments small: a buffer that held just one would stall.
func narrow(fd int) error {
	return errors.Join(setBuffers(fd, narrowBuffer), unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_MAXSEG, narrowBuffer/4))
}

// asTuned leaves a socket of the link the buffers that its namespace gives.
func asTuned(int) error { return nil }

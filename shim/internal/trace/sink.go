package trace

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
)

// sinkName is the socket's name in the folder in which runsc runs. A relative
// name, since a bundle's path is too long for a socket.
const sinkName = "trace.sock"

// Session is the file for runsc's --pod-init-config. With its retries a
// sandbox that outruns the shim waits, and drops an event only after a second.
// attempt says what the points after the first four are for, and NoticeServers what listen is for.
var Session = fmt.Sprintf(`{"trace_session": {"name": "Default",
"points": [
	{"name": "container/start", "context_fields": ["group_id"]},
	{"name": "sentry/clone", "context_fields": ["group_id"]},
	{"name": "sentry/execve", "context_fields": ["group_id"]},
	{"name": "sentry/exit_notify_parent", "context_fields": ["group_id"]},
	{"name": "syscall/sysno/%[1]d/enter", "context_fields": ["group_id", "thread_id", "process_name"]},
	{"name": "syscall/sysno/%[2]d/enter", "context_fields": ["group_id", "thread_id", "process_name"]},
	{"name": "syscall/execve/enter", "context_fields": ["group_id", "thread_id"]},
	{"name": "syscall/execveat/enter", "context_fields": ["group_id", "thread_id"]},
	{"name": "syscall/sysno/%[1]d/exit", "context_fields": ["group_id", "thread_id"]},
	{"name": "syscall/sysno/%[2]d/exit", "context_fields": ["group_id", "thread_id"]},
	{"name": "syscall/sysno/%[3]d/enter", "context_fields": ["group_id"]},
	{"name": "syscall/sysno/%[4]d/enter", "context_fields": ["group_id"]},
	{"name": "syscall/sysno/%[6]d/exit", "context_fields": ["group_id"]},
	{"name": "sentry/task_exit", "context_fields": ["group_id", "thread_id", "process_name"]}],
"sinks": [{"name": "remote", "config": {"endpoint": %[5]q, "retries": 100}}]}}`,
	unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_SET_TID_ADDRESS, unix.SYS_SCHED_GETAFFINITY, sinkName, unix.SYS_LISTEN)

// handshake is the protobuf that says "version 1".
const handshake = "\x08\x01"

const noFD = -1

// sink is the socket to which gVisor sends its trace points.
type sink struct {
	// fd listens until runsc has connected, and is then the connection.
	fd                 int
	connected, greeted bool
	// packet holds all but the rare large message.
	packet [16 << 10]byte
}

func (s *sink) listen(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if s.fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
		return err
	}
	if err := unix.Bind(s.fd, &unix.SockaddrUnix{Name: hostpath.OfDescriptor(folder.Fd()) + "/" + sinkName}); err != nil {
		return err
	}
	return unix.Listen(s.fd, 1)
}

// drain hands on the messages that wait, and returns their number. It stops
// at more than the socket can hold, so that a flood cannot keep it for ever.
// goOn is asked before each message, with the bytes that were taken so far.
func (s *sink) drain(t *tracker, goOn func(taken int) bool) (messages int) {
	if !s.connected {
		connection, _, err := unix.Accept4(s.fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			return 0
		}
		s.close()
		s.fd, s.connected = connection, true
	}
	for taken := 0; goOn(taken) && s.fd != noFD && messages < 4096; messages++ {
		packet, err := s.read()
		taken += len(packet)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return messages
		case errors.Is(err, unix.EINTR):
		case len(packet) == 0:
			s.close()
		case !s.greeted:
			s.greeted = true
			_, _ = unix.Write(s.fd, []byte(handshake)) // without it, the create fails
		default:
			if m, ok := parseMessage(packet); ok {
				t.handle(m, time.Now())
			} else {
				t.lose(1, time.Now())
			}
		}
	}
	return messages
}

// waiting is the size of all the messages that wait, or more.
func (s *sink) waiting() int {
	size, err := unix.IoctlGetInt(s.fd, unix.SIOCINQ)
	if err != nil { // it only listens as yet
		return math.MaxInt
	}
	return size
}

// read takes a message whole, since its end, the environment, says what is
// secret in its start. The host's limit on a socket's buffer bounds its size.
func (s *sink) read() ([]byte, error) {
	size, _, err := unix.Recvfrom(s.fd, nil, unix.MSG_PEEK|unix.MSG_TRUNC)
	if err != nil {
		return nil, err
	}
	packet := s.packet[:]
	if size > len(packet) {
		packet = make([]byte, size)
	}
	n, err := unix.Read(s.fd, packet)
	return packet[:max(n, 0)], err
}

func (s *sink) close() { closeFD(&s.fd) }

func closeFD(fd *int) {
	if *fd != noFD {
		_ = unix.Close(*fd) // nothing was written that could be lost
		*fd = noFD
	}
}

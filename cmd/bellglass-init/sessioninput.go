package main

import (
	"cmp"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

var (
	errNoInput      = inside.Failure{Text: "it was started without input, or its input is closed", Errno: syscall.EPIPE}
	errInputFull    = inside.Failure{Text: "it does not read its input", Errno: syscall.EBUSY}
	errNoTerminal   = inside.Failure{Text: "it has no terminal", Errno: syscall.ENOTTY}
	errTerminalOpen = inside.Failure{Text: "a terminal's input cannot be closed; send Ctrl-D", Errno: syscall.EINVAL}
)

// queueInput never waits, so that a command which reads nothing holds up no other order.
func (s *session) queueInput(input []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue == nil {
		return errNoInput
	}
	select {
	case s.queue <- input:
		return nil
	default:
		return errInputFull
	}
}

func (s *session) feed(queue <-chan []byte) {
	for input := range queue {
		if _, err := s.input.Write(input); err != nil {
			s.closeQueue()
		}
	}
	if !s.shown.Terminal {
		closeAll(s.input)
	}
}

func (s *session) endInput() error {
	if s.shown.Terminal {
		return errTerminalOpen
	}
	s.closeQueue()
	return nil
}

func (s *session) closeQueue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queue != nil {
		close(s.queue)
		s.queue = nil
	}
}

func (s *session) resize(size inside.Size) error {
	if !s.shown.Terminal {
		return errNoTerminal
	}
	return setSize(s.input, size)
}

func openTerminal(size inside.Size) (ours, theirs *os.File, err error) {
	if ours, err = os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	var number uint32
	err = control(ours, func(fd int) (err error) {
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return cmp.Or(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	if err = cmp.Or(err, setSize(ours, size)); err == nil {
		theirs, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|syscall.O_NOCTTY, 0)
	}
	return ours, theirs, err
}

func setSize(terminal *os.File, size inside.Size) error {
	return control(terminal, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: size.Columns, Row: size.Rows})
	})
}

// control spares the file a call of Fd, after which it would block.
func control(file *os.File, do func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = os.NewSyscallError("ioctl", do(int(fd))) })
	return cmp.Or(err, failure)
}

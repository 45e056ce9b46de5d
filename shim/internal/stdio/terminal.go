package stdio

import (
	"errors"
	"io"
	"os"

	"github.com/containerd/console"
	"golang.org/x/sys/unix"
)

// endOfInput is Ctrl-D. A terminal has no other way to say it short of a
// hang-up, which would lose the output still to come.
const endOfInput = "\x04"

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

// AttachTerminal takes over the master side of the process's terminal.
func (s *Streams) AttachTerminal(master console.Console) error {
	defer func() { _ = master.Close() }()
	// A non-blocking copy, so that a read parks no thread and Close ends it.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	terminal := os.NewFile(uintptr(fd), "terminal")
	s.mu.Lock()
	s.console, s.feed = terminal, terminal
	s.mu.Unlock()

	var sink io.WriteCloser = discard{io.Discard}
	if s.sinks.stdout != nil {
		sink = s.sinks.stdout
	}
	s.forward(sink, terminal, true)
	if s.input != nil {
		go func() {
			if _, err := io.Copy(terminal, s.input); err == nil {
				_, _ = io.WriteString(terminal, endOfInput) // the process may be gone
			}
		}()
	}
	return nil
}

// NewTerminal makes a terminal, whose other side becomes Child.
func (s *Streams) NewTerminal() error {
	master, name, err := console.NewPty()
	if err != nil {
		return err
	}
	slave, err := os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		_ = master.Close()
		return err
	}
	s.ReleaseChild()
	s.mu.Lock()
	s.child = [3]*os.File{slave, slave, slave}
	s.mu.Unlock()
	return s.AttachTerminal(master)
}

// Resize sets the size of the terminal, if there is one.
func (s *Streams) Resize(width, height uint16) error {
	s.mu.Lock()
	terminal := s.console
	s.mu.Unlock()
	if terminal == nil {
		return nil
	}
	raw, err := terminal.SyscallConn()
	if err != nil {
		return err
	}
	// Control fails only on a terminal that has closed with its process.
	_ = raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: width, Row: height})
	})
	return err
}

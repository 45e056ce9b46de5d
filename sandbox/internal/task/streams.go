package task

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// An exec's background child can hold its streams open for ever. So once the
// exec has ended, a stream is read until its end, until the waits for more add
// up to lingerTime, or until more has come than the pipes on the way can hold.
const (
	lingerTime  = time.Second
	lingerBytes = 1 << 20
	lingerStep  = 50 * time.Millisecond
)

// Stdio is where a process's streams lead. Without Stdin it reads nothing.
type Stdio struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if not nil, gives it one of that size, whose output all goes to Stdout.
	Terminal *specs.Box
}

// streams are the fifos of one process. Unlike those of containerd's client,
// they pass on the end of input, and report a writer that fails.
type streams struct {
	Stdio
	config                   cio.Config
	in, out, fault, lifeline *os.File
	// lingering is set when an exec has ended; heldOpen, when a stream outlasted it;
	// and flooded, when output was still coming by then.
	lingering, heldOpen, flooded atomic.Bool
	// unreadable gets the error of Stdin, and broken that of a writer. drained closes after the last output.
	unreadable, broken chan error
	drained            chan struct{}
}

func openStreams(dir string, stdio Stdio) (*streams, error) {
	s := &streams{Stdio: stdio, config: cio.Config{Terminal: stdio.Terminal != nil}, drained: make(chan struct{})}
	s.unreadable, s.broken = make(chan error, 1), make(chan error, 2)
	var failure error
	open := func(name string, access int) (string, *os.File) {
		path := filepath.Join(dir, name)
		made := unix.Mkfifo(path, 0o600)
		file, err := os.OpenFile(path, access|unix.O_NONBLOCK, 0)
		failure = errors.Join(failure, made, err)
		return path, file
	}
	if stdio.Stdin != nil {
		s.config.Stdin, s.in = open("stdin", os.O_RDWR) // which needs no reader yet
	}
	s.config.Stdout, s.out = open("stdout", os.O_RDONLY)
	if stdio.Terminal == nil {
		s.config.Stderr, s.fault = open("stderr", os.O_RDONLY)
	}
	_, s.lifeline = open(wire.Lifeline, os.O_RDONLY)
	return s, failure
}

// creator names the fifos to containerd's client, and leaves it nothing to do.
func (s *streams) creator(string) (cio.IO, error) { return namedIO(s.config), nil }

type namedIO cio.Config

func (n namedIO) Config() cio.Config { return cio.Config(n) }
func (namedIO) Cancel()              {}
func (namedIO) Wait()                {}
func (namedIO) Close() error         { return nil }

// copy must follow the start: until the shim has opened a fifo, it reads as ended.
func (s *streams) copy(endInput func()) {
	if s.in != nil {
		go s.feed(endInput)
	}
	var copying sync.WaitGroup
	copying.Go(func() { s.forward(s.Stdout, s.out) })
	if s.fault != nil {
		copying.Go(func() { s.forward(s.Stderr, s.fault) })
	}
	go func() {
		copying.Wait()
		close(s.drained)
	}()
}

// feed never ends the input after a failed read: the process would take half of
// it for the whole.
func (s *streams) feed(endInput func()) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := s.Stdin.Read(buffer)
		if _, closed := s.in.Write(buffer[:n]); closed != nil {
			return // a process need not read all
		}
		if err == io.EOF {
			_ = s.in.Close()
			endInput()
			return
		} else if err != nil {
			s.unreadable <- fault.Failf("check where it comes from", "cannot read the command's input: %w", err)
			return
		}
	}
}

func (s *streams) forward(to io.Writer, from *os.File) {
	buffer := make([]byte, 32<<10)
	waited, late := time.Duration(0), 0
	for waited < lingerTime && late < lingerBytes {
		lingering, began := s.lingering.Load(), time.Now()
		_ = from.SetReadDeadline(began.Add(lingerStep)) // if it is closed, Read says so
		n, err := from.Read(buffer)
		if lingering {
			// A step that took longer shows a stalled machine, not a quiet stream.
			waited, late = waited+min(time.Since(began), lingerStep), late+n
		}
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				s.broken <- err
				to = io.Discard
			}
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
	s.heldOpen.Store(true)
	if late >= lingerBytes {
		s.flooded.Store(true)
	}
}

// awaitWriters waits for the last output, but not for a caller's writer that is stuck.
func (s *streams) awaitWriters() {
	select {
	case <-s.drained:
	case <-time.After(2 * lingerTime):
	}
}

func (s *streams) close() {
	for _, file := range []*os.File{s.lifeline, s.in, s.out, s.fault} {
		_ = file.Close() // it may be nil, or closed already
	}
}

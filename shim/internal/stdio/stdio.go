// Package stdio connects a process in the sandbox to containerd's client. The
// sandbox gets only pipes and terminals of the shim's own: runsc changes the
// owner and the flags of whatever it is handed.
package stdio

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	"golang.org/x/sys/unix"
)

// drainTimeout is how long Close waits for a client that does not read.
const drainTimeout = 5 * time.Second

// moment is enough to pass on, or to count, what a pipe holds.
const moment = 250 * time.Millisecond

// Streams carries one process's input and output.
type Streams struct {
	sinks *sinks
	// input is the client's fifo. inputHold keeps it from reaching its end
	// when a client goes away, until the client says that there is no more.
	input, inputHold *os.File

	copying sync.WaitGroup
	notice  chan string
	finish  sync.Once
	drops   drops

	mu      sync.Mutex // guards child, feed, console and outputs
	child   [3]*os.File
	feed    *os.File // where the input goes
	console *os.File
	outputs []*os.File
}

// Open connects to the client's endpoints. With a terminal, one must then be
// attached or made.
func Open(ctx context.Context, id string, e endpoints.Stdio) (_ *Streams, err error) {
	s := &Streams{notice: make(chan string, 1)}
	if s.sinks, err = openSinks(ctx, id, e); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if e.Stdin != "" {
		if s.inputHold, err = os.OpenFile(e.Stdin, os.O_RDWR|unix.O_NONBLOCK, 0); err != nil {
			return nil, err
		}
		if s.input, err = os.OpenFile(e.Stdin, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
			return nil, err
		}
	}
	if !e.Terminal {
		if err := s.openPipes(); err != nil {
			return nil, err
		}
	}
	for i := range s.child {
		if s.child[i] == nil {
			if s.child[i], err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Streams) openPipes() (err error) {
	if s.input != nil {
		if s.child[0], s.feed, err = os.Pipe(); err != nil {
			return err
		}
		go func(feed *os.File) {
			_, _ = io.Copy(feed, s.input) // ends when either side does
			_ = feed.Close()
		}(s.feed)
	}
	for i, sink := range []io.WriteCloser{s.sinks.stdout, s.sinks.stderr} {
		if sink == nil {
			continue
		}
		var output *os.File
		if output, s.child[i+1], err = os.Pipe(); err != nil {
			return err
		}
		s.forward(sink, output, i == 1)
	}
	return nil
}

// forward copies output to sink. A stream that takes the notice stays open
// until the process has ended.
func (s *Streams) forward(sink io.WriteCloser, output *os.File, takesNotice bool) {
	s.mu.Lock()
	s.outputs = append(s.outputs, output)
	s.mu.Unlock()
	s.copying.Go(func() {
		defer func() { _ = output.Close() }()
		defer func() { _ = sink.Close() }()
		out := &marking{sink: sink, drops: &s.drops}
		if _, err := io.Copy(out, struct{ io.Reader }{output}); errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = io.CopyN(out, buffered{output}, maxBuffered) // the stream ends either way
		}
		out.mark()
		s.drops.flush()
		if !takesNotice {
			return
		}
		if notice := <-s.notice; notice != "" {
			_, _ = io.WriteString(sink, notice) // the exit status still tells
		}
	})
}

// Child is the process's standard input, output and error.
func (s *Streams) Child() [3]*os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.child
}

// ReleaseChild closes the shim's copies of Child, once runsc has them.
func (s *Streams) ReleaseChild() {
	for _, f := range s.Child() {
		_ = f.Close()
	}
}

// CloseInput lets the process see the end of its input.
func (s *Streams) CloseInput() { _ = s.inputHold.Close() }

// Detach ends the input, and no longer keeps output for a client that has gone.
func (s *Streams) Detach() {
	s.CloseInput()
	if !s.sinks.isLog {
		for _, reader := range s.sinks.held {
			_ = reader.Close()
		}
	}
}

// Finish is called when the process has ended. notice, if any, follows its
// last error output.
func (s *Streams) Finish(notice string) {
	s.finish.Do(func() {
		s.notice <- notice
		close(s.notice)
		s.ReleaseChild()
		// A log is read as soon as the exit is known, so give it the last lines first.
		if s.sinks.isLog {
			s.drain(moment)
		}
	})
}

func (s *Streams) drain(timeout time.Duration) {
	done := make(chan struct{})
	go func() {
		s.copying.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(timeout):
	}
}

// Close delivers what output the client takes in time, and disconnects it.
func (s *Streams) Close() {
	s.Finish("")
	s.drain(drainTimeout)
	s.sinks.close()
	s.drain(moment)
	s.drops.flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range []*os.File{s.input, s.inputHold, s.feed} {
		_ = f.Close()
	}
}

package engine

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/term"
)

// terminalOf returns the descriptor of a stream that is a terminal.
func terminalOf[Stream any](stream Stream) (int, bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// Size is that of the caller's terminal, or the classic one. It is nil
// without Terminal.
func (s Stdio) Size() *specs.Box {
	if !s.Terminal {
		return nil
	}
	if fd, ok := terminalOf(s.Stdout); ok {
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			return &specs.Box{Width: uint(width), Height: uint(height)}
		}
	}
	return &specs.Box{Width: 80, Height: 24}
}

// handOver gives the caller's terminal to a process, until takeBack is called:
// every key goes to it unseen, and so does each change of size.
func (s Stdio) handOver(ctx context.Context, process containerd.Process) (takeBack func()) {
	if !s.Terminal {
		return func() {}
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			size := s.Size()
			_ = process.Resize(ctx, uint32(size.Width), uint32(size.Height)) // it may have ended
		}
	}()
	var cooked *term.State
	fd, ok := terminalOf(s.Stdin)
	if ok {
		cooked, _ = term.MakeRaw(fd) // or else whole lines still get through
	}
	return func() {
		signal.Stop(resized)
		close(resized)
		if cooked != nil {
			_ = term.Restore(fd, cooked)
		}
	}
}

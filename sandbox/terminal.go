package sandbox

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/term"

	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// terminalOf returns the descriptor of a stream that is a terminal.
func terminalOf[Stream any](stream Stream) (int, bool) {
	file, ok := any(stream).(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// terminalSize is that of the caller's terminal, or the classic one. It is nil
// without Terminal.
func (cmd Command) terminalSize() *specs.Box {
	if !cmd.Terminal {
		return nil
	}
	if fd, ok := terminalOf(cmd.Stdout); ok {
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			return &specs.Box{Width: uint(width), Height: uint(height)}
		}
	}
	return &specs.Box{Width: 80, Height: 24}
}

// handOver gives the caller's terminal, if the streams are one, to a process
// until that is done: every key goes to it unseen, and so does each change of size.
func (cmd Command) handOver(ctx context.Context, process *task.Process) {
	if fd, ok := terminalOf(cmd.Stdin); ok {
		if cooked, err := term.MakeRaw(fd); err == nil { // or else whole lines still get through
			defer func() { _ = term.Restore(fd, cooked) }()
		}
	}
	resized := make(chan os.Signal, 1)
	if _, ok := terminalOf(cmd.Stdout); ok {
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
	}
	for {
		select {
		case <-resized:
			_ = process.Resize(ctx, *cmd.terminalSize()) // it may have ended
		case <-process.Done():
			return
		}
	}
}

package shim

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
)

// lifeline is the shim's end of a wire.Lifeline. A nil one never breaks.
type lifeline struct {
	// fifo is nil if the client had let go before the start.
	fifo *os.File
}

// openLifeline looks beside the fifo of a process's output.
func openLifeline(stdout string) *lifeline {
	path := filepath.Join(filepath.Dir(stdout), wire.Lifeline)
	if info, err := os.Lstat(path); !filepath.IsAbs(stdout) || err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		return nil
	}
	fifo, err := os.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil && !errors.Is(err, unix.ENXIO) {
		return nil
	}
	return &lifeline{fifo}
}

func hasNoReader(fd uintptr) bool {
	state := []unix.PollFd{{Fd: int32(fd)}}
	_, _ = unix.Poll(state, 0) // it does not wait, so nothing interrupts it
	return state[0].Revents&unix.POLLERR != 0
}

// isCut reports whether the client has let go. After release it never has.
func (l *lifeline) isCut() (cut bool) {
	if l == nil || l.fifo == nil {
		return l != nil
	}
	raw, err := l.fifo.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { cut = hasNoReader(fd) }) == nil && cut
}

// watch calls cut if the client lets go before release.
func (l *lifeline) watch(cut func()) {
	if l == nil {
		return
	}
	go func() {
		if raw, err := l.fifo.SyscallConn(); err == nil {
			_ = raw.Read(hasNoReader) // only waits, until then or until the close
		}
		if l.isCut() {
			cut()
		}
	}()
}

// tell passes on the outcome. The event does too, so a failure changes little.
func (l *lifeline) tell(end wire.Outcome) {
	if l != nil && l.fifo.SetWriteDeadline(time.Now().Add(time.Second)) == nil {
		_ = json.NewEncoder(l.fifo).Encode(end)
	}
}

func (l *lifeline) release() {
	if l != nil {
		_ = l.fifo.Close() // it may be closed already
	}
}

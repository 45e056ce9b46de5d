package stdio

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxBuffered is the most that a pipe can be made to hold.
const maxBuffered = 1 << 20

// Seal ends the output after what has been written so far, even if something
// in the sandbox still holds it open.
func (s *Streams) Seal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Now()) // fails on one that has ended
	}
}

// buffered reads what a non-blocking file holds, without waiting for more.
type buffered struct{ file *os.File }

func (b buffered) Read(p []byte) (n int, err error) {
	raw, err := b.file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), p) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

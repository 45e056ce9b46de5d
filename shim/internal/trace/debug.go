package trace

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// debugPipeSize lets gVisor log its whole boot without waiting for us.
const debugPipeSize = 256 << 10

// debugStream is runsc's debug log, the only source of denials. It holds the
// environment, so it goes through a pipe and is never stored.
type debugStream struct {
	// fd is read. The shim holds writeFD, by which runsc opens the pipe.
	fd, writeFD int
	buffer      []byte
}

func (d *debugStream) open() error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	d.fd, d.writeFD, d.buffer = ends[0], ends[1], make([]byte, 0, 32<<10)
	_, _ = unix.FcntlInt(uintptr(d.fd), unix.F_SETPIPE_SZ, debugPipeSize) // a small one is only slower
	return nil
}

func (d *debugStream) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), d.writeFD) }

// fill reads once, and returns the number of bytes.
func (d *debugStream) fill() int {
	if d.fd == noFD {
		return 0
	}
	n, _ := unix.Read(d.fd, d.buffer[len(d.buffer):cap(d.buffer)]) // it fails only when empty
	n = max(n, 0)
	d.buffer = d.buffer[:len(d.buffer)+n]
	return n
}

// parse hands on what the entries in the buffer report. Lines do not part
// them: gVisor's threads write an entry and its line end separately.
func (d *debugStream) parse(visit func(filtered)) {
	rest := d.buffer
	for {
		start := bytes.Index(rest, []byte(entryStart))
		if start < 0 {
			rest = rest[max(len(rest)-len(entryStart), 0):] // the start of one may be here
			break
		}
		rest = rest[start:]
		entry := rest[:min(len(rest), entryHead)]
		if len(entry) < entryHead && !bytes.Contains(entry, []byte(messageEnd)) {
			break
		}
		if f, ok := parseFiltered(entry); ok {
			visit(f)
		}
		rest = rest[len(entryStart):]
	}
	d.buffer = append(d.buffer[:0], rest...)
}

func (d *debugStream) close() {
	closeFD(&d.fd)
	closeFD(&d.writeFD)
}

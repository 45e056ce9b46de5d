package audit

import (
	"bytes"
	"encoding/json"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sieve tells, without parsing them, which logs are worth reading.
type Sieve struct {
	// text is as JSON spells it.
	text   []byte
	buffer []byte
}

// originBytes holds the start of a record up to the end of its Origin.
const originBytes = 4 << 10

// NewSieve looks for fields that begin with text.
func NewSieve(text string) *Sieve {
	quoted, _ := json.Marshal(text) // a string always can be
	return &Sieve{quoted[:len(quoted)-1], make([]byte, 64<<10+len(quoted))}
}

// Head reports whether the first record's Origin may hold the text, and whether it may name a pod.
func (s *Sieve) Head(f File) (holds, ofPod bool, err error) {
	err = s.read(f, originBytes, func(part []byte) bool {
		// A first line that is torn proves nothing.
		line, _, _ := bytes.Cut(part, []byte("\n"))
		torn := len(line) < len(part) && !bytes.HasSuffix(bytes.TrimSpace(line), []byte("}"))
		holds, ofPod = torn || bytes.Contains(line, s.text), bytes.Contains(part, []byte(`"pod":`))
		return false
	})
	return holds, ofPod, err
}

// Whole reports whether any record may hold the text.
func (s *Sieve) Whole(f File) (holds bool, err error) {
	err = s.read(f, len(s.buffer), func(part []byte) bool {
		holds = bytes.Contains(part, s.text)
		return !holds
	})
	return holds, err
}

// read visits parts that overlap by the text's length. It does without an
// os.File, whose upkeep would double the cost of a small log.
func (s *Sieve) read(f File, size int, visit func(part []byte) (more bool)) error {
	fd, err := unix.Open(f.Path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: f.Path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	for offset := int64(0); ; offset += int64(size - len(s.text)) {
		n, err := unix.Pread(fd, s.buffer[:size], offset)
		if err != nil {
			return &fs.PathError{Op: "read", Path: f.Path, Err: err}
		}
		if !visit(s.buffer[:n]) || n < size {
			return nil
		}
	}
}

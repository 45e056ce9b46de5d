package runsc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// maxReport bounds what is read back: the sandbox can write to these files.
const maxReport = 16 << 10

// MemoryFile is a file that runsc can open by name, but that is on no disk
// and so can never be left behind.
type MemoryFile struct {
	*os.File
	fd int
}

// NewMemoryFile makes an empty one.
func NewMemoryFile() (*MemoryFile, error) {
	fd, err := unix.MemfdCreate("bellglass", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	return &MemoryFile{os.NewFile(uintptr(fd), "memory file"), fd}, nil
}

// Path names the file while it is open.
func (m *MemoryFile) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), m.fd) }

// Head is the start of the file.
func (m *MemoryFile) Head() []byte {
	head := make([]byte, maxReport)
	n, _ := m.ReadAt(head, 0)
	return head[:n]
}

// explain replaces err with the last error that runsc logged to m, if any.
func (m *MemoryFile) explain(err error) error {
	if err == nil {
		return nil
	}
	for decoder := json.NewDecoder(bytes.NewReader(m.Head())); ; {
		var entry struct{ Level, Msg string }
		if decoder.Decode(&entry) != nil {
			return err
		}
		if entry.Level == "error" {
			err = errors.New(entry.Msg)
		}
	}
}

// withErrorLog gets at the reason of a call whose standard error is not ours.
func withErrorLog(do func(flag string) error) error {
	log, err := NewMemoryFile()
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	return log.explain(do("--log=" + log.Path()))
}

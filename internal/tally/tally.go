// Package tally keeps a machine's counts of what its shims have done, until it
// is restarted. Shims add to them with no lock and no daemon, so neither a
// frozen shim nor an absent reader loses one.
package tally

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Dir is where the shims of a containerd keep the counts. The last name is the format's version.
func Dir(rootless bool) string {
	base := "/run"
	if own := os.Getenv("XDG_RUNTIME_DIR"); rootless && filepath.IsAbs(own) {
		base = own
	}
	return filepath.Join(base, "bellglass", "tally", "1")
}

// A Series is a kind of count, and the values of its labels. Each has a file of
// one number, so shims of several releases can count side by side.
type Series struct {
	Kind          Kind
	First, Second string
}

const (
	separator  = "_"
	numberSize = 8
)

func (s Series) fileName() string { return string(s.Kind) + separator + s.First + separator + s.Second }

// Tally adds to the counts. A nil one counts nothing.
type Tally struct {
	dir string
	// warn hears of the first failure. A count is never worth a sandbox.
	warn   func(error)
	warned atomic.Bool

	mu      sync.Mutex // guards numbers
	numbers map[Series]*atomic.Uint64
}

// New touches no file before the first count.
func New(dir string, warn func(error)) *Tally {
	return &Tally{dir: dir, warn: warn, numbers: map[Series]*atomic.Uint64{}}
}

func (t *Tally) fail(err error) {
	if !t.warned.Swap(true) {
		t.warn(err)
	}
}

func (t *Tally) add(s Series, amount uint64) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.numbers[s] == nil {
		memory, err := t.share(s)
		if err != nil {
			t.fail(err)
			return
		}
		t.numbers[s] = numberIn(memory)
	}
	t.numbers[s].Add(amount)
}

func (t *Tally) create(name string) (*os.File, error) {
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(t.dir, name), os.O_RDWR|os.O_CREATE, 0o600)
}

func (t *Tally) share(s Series) ([]byte, error) {
	file, err := t.create(s.fileName())
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	// On a full filesystem, a write to a mapped hole would end the shim.
	if err := unix.Fallocate(int(file.Fd()), 0, 0, numberSize); err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, numberSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func numberIn(memory []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&memory[0])) }

// Read returns the counts in dir. Each that this release knows is there, if only as zero.
func Read(dir string) (map[Series]uint64, error) {
	counts := map[Series]uint64{}
	for _, s := range known() {
		counts[s] = 0
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), separator); len(parts) == 3 {
			if counts[Series{Kind(parts[0]), parts[1], parts[2]}], err = readNumber(filepath.Join(dir, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return counts, nil
}

// readNumber maps the file, since a read could see half of an addition.
func readNumber(path string) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || info.Size() < numberSize { // a shim is making it
		return 0, err
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, numberSize, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	number := numberIn(memory).Load()
	return number, unix.Munmap(memory)
}

package tally

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Each sandbox is a lock on one byte of this empty file. The kernel drops the
// lock with the shim, so a shim that dies leaves nothing to correct.
const (
	sandboxesFile = "sandboxes"
	places        = 1 << 62
)

// Hold counts a sandbox as running, until release is called.
func (t *Tally) Hold() (release func()) {
	if t == nil {
		return func() {}
	}
	file, err := t.create(sandboxesFile)
	if err == nil {
		err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: rand.Int64N(places), Len: 1})
	}
	if err != nil {
		t.fail(err)
	}
	return func() { _ = file.Close() }
}

// Sandboxes is how many run now.
func Sandboxes(dir string) (int, error) {
	file, err := os.Open(filepath.Join(dir, sandboxesFile))
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return countLocks(file, 0, places)
}

// countLocks halves the search at each lock, since the kernel names any one in a range.
func countLocks(file *os.File, from, to int64) (int, error) {
	if from >= to {
		return 0, nil
	}
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: from, Len: to - from}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK || lock.Len != 1 {
		return 0, err
	}
	below, err := countLocks(file, from, lock.Start)
	if err != nil {
		return 0, err
	}
	above, err := countLocks(file, lock.Start+1, to)
	return below + 1 + above, err
}

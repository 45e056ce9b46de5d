// Package snapshot keeps saved sandboxes, as bellglass/snapshots/v1/NAMESPACE/NAME
// under the owner's data folder. A snapshot appears and disappears by one rename,
// and never changes in between.
package snapshot

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// Layout is the place of the stores in a data folder.
const Layout = "bellglass/snapshots/v1"

// transient, before an ID, names a snapshot that is being made or removed.
const transient = "."

// Store is the folder that holds one namespace's snapshots. It need not exist.
// Its methods take only names that are valid as a container's.
type Store string

func (s Store) path(name string) string { return filepath.Join(string(s), name) }

// CheckFree refuses a name that a snapshot has.
func (s Store) CheckFree(name string) error {
	if _, err := os.Lstat(s.path(name)); err == nil {
		return nameIsTaken(name)
	}
	return nil
}

func nameIsTaken(name string) error {
	return fault.Refusef("pick another name, or run 'bellglass snapshot rm "+name+"'", "there is a snapshot %q already", name)
}

// ErrMissing is matched by the error for a name that no snapshot has.
var ErrMissing = errors.New("there is no snapshot")

// Names lists the snapshots, sorted.
func (s Store) Names() (names []string, err error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), transient) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// lock waits for a snapshot's lock, and returns the folder that has its name then.
func (s Store) lock(name string, how int) (*os.File, error) {
	for {
		dir, err := hostpath.Lock(s.path(name), how)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fault.Refusef("see 'bellglass snapshot ls'", "%w %q", ErrMissing, name)
		} else if err != nil {
			return nil, fault.Failf("run it as the user who saved it", "cannot open the snapshot %s: %w", name, err)
		}
		held, err := dir.Stat()
		if named, _ := os.Stat(dir.Name()); err == nil && os.SameFile(held, named) {
			return dir, nil
		}
		if _ = dir.Close(); err != nil {
			return nil, err
		}
	}
}

// Remove takes a snapshot out of sight, once no restore reads it. Sweep must follow.
func (s Store) Remove(name string) error {
	dir, err := s.lock(name, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	id := readID(dir.Name())
	if _, err := os.Lstat(s.path(transient + id)); id == "" || err == nil {
		id = rand.Text()
	}
	return os.Rename(dir.Name(), s.path(transient+id))
}

// Sweep deletes what was removed, and the drafts of saves that were killed. It
// first has release free whatever is held elsewhere under each one's ID.
func (s Store) Sweep(release func(id string) error) error {
	// Begin holds this from a draft's making to its lock.
	all, err := hostpath.Lock(string(s), unix.LOCK_EX)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	names, err := all.Readdirnames(0)
	abandoned := map[string]*os.File{}
	for _, name := range names {
		if id, isTransient := strings.CutPrefix(name, transient); isTransient {
			if dir, err := hostpath.Lock(s.path(name), unix.LOCK_EX|unix.LOCK_NB); err == nil {
				abandoned[id] = dir
			}
		}
	}
	_ = all.Close()
	for id, dir := range abandoned {
		// A draft lets go of its lock after it has got its name, and is then no longer here.
		if _, gone := os.Lstat(dir.Name()); gone == nil {
			failed := release(id)
			if failed == nil {
				failed = os.RemoveAll(dir.Name())
			}
			err = errors.Join(err, failed)
		}
		_ = dir.Close()
	}
	return err
}

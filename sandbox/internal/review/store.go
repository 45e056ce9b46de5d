// Package review keeps a sandbox's changes to a host folder, compares them with
// that folder, and writes them there on request.
//
// A review is bellglass/reviews/v1/NAMESPACE/NAME under its owner's data folder,
// which only that owner can enter. It holds review.json and, for each reviewed
// folder, a numbered one with state.json, the copies that an undo needs, and the
// overlay's store, which package aside describes. All in that store is hostile,
// and may change while it is read.
package review

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// Layout is where reviews lie in a data folder.
const Layout = "bellglass/reviews/v1"

const (
	formatVersion = 1
	recordFile    = "review.json"
	overlayDir    = "overlay"
	// transient begins the name of a review that is being made or removed.
	transient = "."
)

// Store is the folder that holds one namespace's reviews. Its methods take only
// names that are valid as a container's.
type Store string

// Record says what a review is of.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"-"`
	Image   string `json:"image"`
	// Started is the moment after which a change on the host is the user's.
	Started time.Time `json:"started"`
	// Size is the largest bound that it has had.
	Size int64 `json:"size"`
	// Folders has the workspace first, and then any git folder that lies outside it.
	Folders []Folder `json:"folders"`
}

// Folder is one reviewed folder of the host.
type Folder struct {
	Path Path `json:"path"`
	// Covered are the places in it where something else is mounted.
	Covered []Path `json:"covered,omitempty"`
}

// Review is a review that is locked against all other callers, until Close.
type Review struct {
	Record
	dir  string
	lock *os.File
	// saved tells when a new record is on the disk.
	saved chan error
}

// Create makes a review, or fails with fs.ErrExist.
func (s Store) Create(record Record) (_ *Review, err error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, fault.Failf("check its permissions, and the room on its disk", "cannot make the folder for reviews: %w", err)
	}
	record.Version, record.Started = formatVersion, time.Now()
	r := &Review{Record: record, saved: make(chan error, 1)}
	if r.dir, err = os.MkdirTemp(string(s), transient); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_, _ = os.RemoveAll(r.dir), r.lock.Close()
		}
	}()
	if r.lock, err = hostpath.Lock(r.dir, unix.LOCK_EX); err != nil {
		return nil, err
	}
	for i := range record.Folders {
		if err := os.MkdirAll(r.overlay(i), 0o700); err != nil {
			return nil, err
		}
		// The overlay's own root, which owns nothing here, must pass through it.
		if err := os.Chmod(r.overlay(i), 0o711); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(record)
	final := filepath.Join(string(s), record.Name)
	if err = cmp.Or(err, os.WriteFile(filepath.Join(r.dir, recordFile), text, 0o600)); err != nil {
		return nil, err
	}
	if err := unix.Renameat2(unix.AT_FDCWD, r.dir, unix.AT_FDCWD, final, unix.RENAME_NOREPLACE); err != nil {
		return nil, err
	}
	r.dir = final
	go func() {
		r.noteStaged()
		r.saved <- cmp.Or(syncPath(filepath.Join(final, recordFile)), syncPath(final), syncPath(string(s)))
	}()
	return r, nil
}

// Open waits for its turn at a review, or fails with fs.ErrNotExist.
func (s Store) Open(name string) (*Review, error) {
	r, err := s.lock(name)
	if err != nil {
		return nil, err
	}
	if r.Record, err = s.read(name); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (s Store) lock(name string) (*Review, error) {
	dir := filepath.Join(string(s), name)
	for {
		lock, err := hostpath.Lock(dir, unix.LOCK_EX)
		if err != nil {
			return nil, err
		}
		held, _ := lock.Stat()
		if now, err := os.Stat(dir); err == nil && os.SameFile(held, now) {
			return &Review{dir: dir, lock: lock}, nil
		}
		_ = lock.Close() // it was removed during the wait
	}
}

func (s Store) read(name string) (Record, error) {
	record := Record{Name: name}
	text, err := os.ReadFile(filepath.Join(string(s), name, recordFile))
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	switch {
	case record.Version > formatVersion:
		return record, fault.Refusef("upgrade bellglass", "the review %s has version %d of the format", name, record.Version)
	case err != nil || len(record.Folders) == 0:
		return record, fault.Failf("copy what you need from "+filepath.Join(string(s), name)+", and run 'bellglass rm -f "+name+"'", "the record of the review %s is damaged", name)
	}
	return record, nil
}

// Has reports whether there is a review of that name.
func (s Store) Has(name string) bool {
	_, err := os.Lstat(filepath.Join(string(s), name))
	return err == nil
}

// List returns the reviews by name. One that cannot be read has no folders.
func (s Store) List() (all []Record, err error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), transient) {
			record, _ := s.read(entry.Name())
			all = append(all, record)
		}
	}
	return all, err
}

// Drop is Review.Drop for one that may be damaged.
func (s Store) Drop(name string) error {
	r, err := s.lock(name)
	if err != nil {
		return err
	}
	return cmp.Or(r.Drop(), r.Close())
}

// Overlay is the store that the shim is given for one of a review's folders.
func (s Store) Overlay(name string, folder int) string {
	return (&Review{dir: filepath.Join(string(s), name)}).overlay(folder)
}

func (r *Review) overlay(folder int) string { return filepath.Join(r.partDir(folder), overlayDir) }

func (r *Review) partDir(folder int) string { return filepath.Join(r.dir, strconv.Itoa(folder)) }

// Drop deletes the review, and all that killed callers have left of others. Close must follow.
func (r *Review) Drop() error {
	store := filepath.Dir(r.dir)
	busy, err := hostpath.Lock(r.overlay(0), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fault.Refusef("remove it first; it may be another containerd's", "a sandbox is still writing to the review %s", filepath.Base(r.dir))
	}
	defer func() { _ = busy.Close() }()
	_ = r.awaitSaved() // it no longer matters
	// Out of sight first, so that nobody ever applies half of it.
	gone := filepath.Join(store, transient+transient+rand.Text())
	if err := os.Rename(r.dir, gone); err != nil {
		return err
	}
	others, _ := filepath.Glob(filepath.Join(store, transient+transient+"*"))
	for _, other := range others {
		if lock, err := hostpath.Lock(other, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_, _ = hostpath.RemoveAll(other), lock.Close() // or the next call does
		}
	}
	return hostpath.RemoveAll(gone)
}

func (r *Review) awaitSaved() (err error) {
	if r.saved != nil {
		err, r.saved = <-r.saved, nil
	}
	return err
}

// Close gives up the lock, once a new record is on the disk.
func (r *Review) Close() error { return cmp.Or(r.awaitSaved(), r.lock.Close()) }

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

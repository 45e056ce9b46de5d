package snapshot

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// Draft is a snapshot that is being written. Anything may be put under its Dir
// until Seal, after which it reads as a Snapshot does. Close must follow, and
// without a Commit leaves it for Sweep.
type Draft struct {
	Snapshot
	store Store
}

// Begin makes an empty draft.
func (s Store) Begin() (*Draft, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, s.Unwritable(err)
	}
	all, err := hostpath.Lock(string(s), unix.LOCK_SH)
	if err != nil {
		return nil, s.Unwritable(err)
	}
	defer func() { _ = all.Close() }()
	var stat unix.Statfs_t
	if unix.Fstatfs(int(all.Fd()), &stat) == nil && (stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.RAMFS_MAGIC) {
		return nil, fault.Refusef("mount a disk there; rootless, set XDG_DATA_HOME to a folder on one", "%s is in memory, where no snapshot is kept", s)
	}
	d := &Draft{store: s}
	d.ID = rand.Text()
	d.Name, d.Dir = d.ID, s.path(transient+d.ID)
	if err = os.Mkdir(d.Dir, 0o700); err == nil {
		d.hold, err = hostpath.Lock(d.Dir, unix.LOCK_EX)
	}
	if err != nil {
		return nil, s.Unwritable(err)
	}
	return d, nil
}

// Unwritable words the failure of a write to a draft.
func (s Store) Unwritable(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fault.Failf("make room there, as with 'bellglass snapshot rm'; nothing was saved", "the disk that holds %s is full", s)
	}
	return fault.Failf("check the permissions and the disk of "+string(s), "cannot write the snapshot: %w", err)
}

// Seal writes the manifest, and the checksums of all that the draft holds.
func (d *Draft) Seal(manifest Manifest) error {
	manifest.Version, manifest.ID, manifest.Created = Version, d.ID, time.Now().UTC()
	d.Manifest = manifest
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err == nil {
		err = os.WriteFile(filepath.Join(d.Dir, manifestFile), append(text, '\n'), 0o600)
	}
	if err == nil {
		d.sums, err = writeSums(d.Dir)
	}
	if err != nil {
		return d.store.Unwritable(err)
	}
	return nil
}

// Commit makes a sealed draft private and durable, and then gives it a name that is free.
func (d *Draft) Commit(name string) error {
	err := filepath.WalkDir(d.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return settle(path, 0o700)
		}
		return settle(path, 0o600)
	})
	if err == nil {
		// Onto a snapshot, which is never an empty folder, a rename fails.
		err = unix.Rename(d.Dir, d.store.path(name))
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) {
		return nameIsTaken(name)
	} else if err == nil {
		d.Name, d.Dir = name, d.store.path(name)
		err = settle(string(d.store), 0o700)
	}
	if err != nil {
		return d.store.Unwritable(err)
	}
	return nil
}

func settle(path string, mode fs.FileMode) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(file.Chmod(mode), file.Sync(), file.Close())
}

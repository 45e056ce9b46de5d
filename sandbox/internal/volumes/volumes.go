// Package volumes keeps the folders of named volumes, as
// bellglass/volumes/v1/NAMESPACE/NAME/files under the owner's data folder.
// Only the owner can enter the folders above files, whatever its own mode.
package volumes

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

const (
	layout   = "bellglass/volumes/v1"
	filesDir = "files"
	// transient begins the name of a volume that is being made or removed.
	transient = "."
)

// Store is the folder that holds one namespace's volumes. Its methods take only
// names that are valid as a container's.
type Store string

// Locate returns the system's store, or else the user's own. It need not exist.
func Locate(namespace string, system bool) (Store, error) {
	dir, err := DataDir(filepath.Join(layout, namespace), system)
	return Store(dir), err
}

// DataDir returns a place in the system's data folder, or else in the user's own.
func DataDir(rest string, system bool) (string, error) {
	base := os.Getenv("XDG_DATA_HOME")
	if system {
		base = "/var/lib"
	} else if !filepath.IsAbs(base) {
		base = filepath.Join(os.Getenv("HOME"), ".local/share")
	}
	if !filepath.IsAbs(base) {
		return "", fault.Failf("set HOME or XDG_DATA_HOME to a whole path", "cannot tell where volumes and reviews belong")
	}
	// The shim takes no allowed path that leads through a user's link.
	for {
		if resolved, err := filepath.EvalSymlinks(base); !errors.Is(err, fs.ErrNotExist) {
			return filepath.Join(resolved, rest), err
		}
		base, rest = filepath.Dir(base), filepath.Join(filepath.Base(base), rest)
	}
}

// Path is the folder that sandboxes mount.
func (s Store) Path(name string) string { return filepath.Join(string(s), name, filesDir) }

// Hold keeps every volume from being removed until release is called.
func (s Store) Hold() (release func(), err error) { return s.lock(unix.LOCK_SH) }

func (s Store) lock(how int) (release func(), err error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, fault.Failf("check its permissions, and the room on its disk", "cannot make the folder for volumes: %w", err)
	}
	dir, err := hostpath.Lock(string(s), how)
	return func() { _ = dir.Close() }, err
}

// Ensure makes a volume that does not exist, under a Hold. It appears only once
// fill has succeeded. Of two callers at once, the first to finish wins.
func (s Store) Ensure(name string, fill func(dir string) error) error {
	exists := func() bool { _, err := os.Lstat(s.Path(name)); return err == nil }
	if exists() {
		return nil
	}
	draft, err := os.MkdirTemp(string(s), transient)
	if err != nil {
		return err
	}
	defer func() { _ = hostpath.RemoveAll(draft) }() // or the next Remove does
	if err := os.Mkdir(filepath.Join(draft, filesDir), 0o755); err != nil {
		return err
	}
	if err := fill(filepath.Join(draft, filesDir)); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(string(s), name)); !exists() {
		return err
	}
	return nil
}

// List returns the volumes by name, each with the time at which it was made.
func (s Store) List() (all []fs.FileInfo, err error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && !strings.HasPrefix(info.Name(), transient) {
			all = append(all, info)
		}
	}
	return all, err
}

// Remove deletes a volume unless veto fails, and all that killed callers have left.
func (s Store) Remove(name string, veto func() error) error {
	release, err := s.lock(unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer release()
	volume := filepath.Join(string(s), name)
	if _, err := os.Lstat(volume); errors.Is(err, fs.ErrNotExist) {
		return fault.Refusef("see 'bellglass volume ls'", "there is no volume %q", name)
	}
	if err := veto(); err != nil {
		return err
	}
	// Out of sight first, so that no sandbox ever gets half of it.
	if err := os.Rename(volume, filepath.Join(string(s), transient+rand.Text())); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), transient) {
			err = errors.Join(err, hostpath.RemoveAll(filepath.Join(string(s), entry.Name())))
		}
	}
	return err
}

package learn

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/profiles"
)

// readTarget returns the file's text, if it exists, and finds out before a long
// run whether it can be written.
func readTarget(path string) ([]byte, error) {
	if err := unix.Access(filepath.Dir(path), unix.W_OK); err != nil {
		return nil, fault.Refusef("name a file in a folder that you can write", "cannot write %s: %w", path, err)
	}
	// Held open, so that no link can take its place before it is read.
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fault.Refusef("check the path and its permissions", "%w", err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fault.Refusef("name the file itself", "%s is a folder, a link or a special file", path)
	}
	return profiles.ReadFile(hostpath.OfDescriptor(file.Fd()), path)
}

// writeTarget replaces the file whole, and follows no link. Root leaves it
// to its owner, or else to the folder's.
func writeTarget(path string, text []byte) error {
	temp, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = temp.Cleanup() }() // unless it was renamed
	mode := fs.FileMode(0o644)
	model, err := os.Lstat(path)
	if err == nil && model.Mode().IsRegular() {
		mode = model.Mode().Perm()
	} else {
		model, err = os.Stat(filepath.Dir(path))
	}
	if err == nil && os.Geteuid() == 0 {
		owner := model.Sys().(*syscall.Stat_t)
		err = temp.Chown(int(owner.Uid), int(owner.Gid))
	}
	_, written := temp.Write(text)
	if err := cmp.Or(err, written, temp.Chmod(mode)); err != nil {
		return err
	}
	return temp.CloseAtomicallyReplace()
}

// Package aside describes the folder in which a reviewed folder's overlay keeps
// what a sandbox writes. The shim fills it, and the client reads it.
//
// Upper is in the kernel's format for an overlay with userxattr and no metacopy:
// a changed file is whole, a removed one is a character device, and a folder
// that replaced another is marked as opaque.
package aside

import (
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The folders in it. While a sandbox has it, the shim holds a flock on the folder itself.
const (
	Upper = "upper"
	Work  = "work"
	Notes = "notes"
)

// Note is what one of the host's folders was like soon after the sandbox first
// wrote in it. An overlay keeps no base, so nothing else could tell what the user
// has done to it since from what the sandbox has.
type Note struct {
	Inode uint64
	Mode  uint32
	// Changed and Modified are its ctime and its mtime, in nanoseconds.
	Changed, Modified int64
	// Names are sorted.
	Names []string
}

func notePath(store, folder string) string {
	sum := sha256.Sum256([]byte(folder))
	return filepath.Join(store, Notes, hex.EncodeToString(sum[:]))
}

// ReadNote returns the note on a folder, whose path is relative to the reviewed one.
func ReadNote(store, folder string) (note Note, found bool) {
	file, err := os.Open(notePath(store, folder))
	if err != nil {
		return note, false
	}
	defer func() { _ = file.Close() }()
	return note, gob.NewDecoder(file).Decode(&note) == nil
}

// writeNote does not sync. A note that is cut short reads as none.
func writeNote(store, folder string, note Note) error {
	file, err := os.OpenFile(notePath(store, folder), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(gob.NewEncoder(file).Encode(note), file.Close())
}

// Open opens a path below a folder. It follows no link and enters no other mount.
func Open(dir *os.File, path string, flags uint64) (*os.File, error) {
	how := &unix.OpenHow{Flags: flags | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV}
	for {
		fd, err := unix.Openat2(int(dir.Fd()), path, how)
		switch err {
		case nil:
			return os.NewFile(uintptr(fd), path), nil
		case unix.EINTR:
		default:
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

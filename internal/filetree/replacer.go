package filetree

import (
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// IsDraft reports whether name is one that a file has until it is whole.
func IsDraft(name string) bool { return strings.HasPrefix(name, draftPrefix) }

// Replacer writes single files inside a sandbox, as Unpack writes those of a tree.
type Replacer struct {
	// swept is the folder that was last cleared of abandoned drafts.
	swept string
}

// Replace makes or replaces the file at an absolute path, if fill succeeds.
func (r *Replacer) Replace(target string, fill func(io.Writer) error) error {
	dir, name := path.Split(target)
	f := openFolder(unix.AT_FDCWD, dir, 0)
	defer f.close()
	if f.err == nil && r.swept != dir {
		r.swept = dir
		f.sweep()
	}
	u := &unpacker{inSandbox: true, written: map[identity]bool{}}
	if err := u.writeFile(f, entry{name: name, mode: 0o666, modified: unix.Timespec{Nsec: unix.UTIME_NOW}}, fill); err != nil {
		return &fs.PathError{Op: "write", Path: target, Err: bare(err)}
	}
	return nil
}

package sandbox

import (
	"context"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

// MaxListed is how many entries [Client.ListFiles] returns at most.
const MaxListed = inside.MaxListed

// maxListing bounds the bytes of text in a listing.
const maxListing = 8 << 20

// FileInfo describes an entry in a sandbox. These facts come from inside, where
// the workload can forge them.
type FileInfo struct {
	// Path is absolute.
	Path     string
	Size     int64
	Mode     fs.FileMode
	Modified time.Time
	// Owner and Group are names, or else numbers.
	Owner, Group string
	// Target is where a link leads in the end, and TargetMode the mode of what is there.
	// For a link that leads nowhere they are its own text and [fs.ModeSymlink].
	Target     string
	TargetMode fs.FileMode
	// Attributes are a file's extended ones, without "user." before their names.
	Attributes map[string]string
}

func newFileInfo(e inside.Entry) FileInfo {
	return FileInfo{
		Path: string(e.Path), Size: e.Size, Mode: e.Mode, Modified: e.Modified, Owner: e.Owner, Group: e.Group,
		Target: string(e.Target), TargetMode: e.TargetMode, Attributes: e.Attributes,
	}
}

// weight is about how many bytes the description holds.
func (f FileInfo) weight() int {
	const eachAttribute = 64
	size := len(f.Path) + len(f.Owner) + len(f.Group) + len(f.Target)
	for name, value := range f.Attributes {
		size += eachAttribute + len(name) + len(value)
	}
	return size
}

// Stat describes an entry in a sandbox from [Client.Start]. It describes a link itself.
//
// Like the other calls on single files, it works as the sandbox's user and needs no
// tool in the image. A relative path starts at the working folder. An error matches
// the [syscall.Errno] that was met inside, and so [fs.ErrNotExist] and its kin.
func (c *Client) Stat(ctx context.Context, id, path string) (FileInfo, error) {
	return c.askEntry(ctx, id, "cannot find the file", inside.FileStat, path)
}

// MakeDir makes a folder and its parents. One that is there already gives [fs.ErrExist].
func (c *Client) MakeDir(ctx context.Context, id, path string) (FileInfo, error) {
	return c.askEntry(ctx, id, "cannot make the folder", inside.FileMake, path)
}

// MoveFile renames a file or a folder, also from one mount to another, and makes the
// new parents. It replaces a file that is there.
func (c *Client) MoveFile(ctx context.Context, id, from, to string) (FileInfo, error) {
	return c.askEntry(ctx, id, "cannot move the file", inside.FileMove, from, to)
}

// RemoveFile removes a file, or a folder with all that is in it. One that is not there is no error.
func (c *Client) RemoveFile(ctx context.Context, id, path string) error {
	l, err := c.workOnFiles(ctx, id, "cannot remove the file", copyTimeout, inside.FileRemove, path)
	if err != nil {
		return err
	}
	return l.finish(l.hearDone())
}

// ListFiles lists a folder down to depth, where 1 means its own entries: level by
// level, and by name within a folder. It enters no link below the folder, and no folder
// that it may not read. truncated is set if there are more than [MaxListed], or than fit in 8 MiB.
func (c *Client) ListFiles(ctx context.Context, id, path string, depth int) (entries []FileInfo, truncated bool, err error) {
	if depth < 1 {
		return nil, false, fault.Refusef("use 1 for the folder's own entries", "the depth is below 1")
	}
	l, err := c.workOnFiles(ctx, id, "cannot list the folder", jobTimeout, inside.FileList, path, strconv.Itoa(depth))
	if err != nil {
		return nil, false, err
	}
	for size := 0; ; {
		entry, err := inside.Hear[inside.Entry](l.in)
		if err != nil {
			return entries, false, l.finish(err)
		}
		info := newFileInfo(entry)
		if size += info.weight(); len(entries) == MaxListed || size > maxListing {
			l.close(false)
			return entries, true, nil
		}
		entries = append(entries, info)
	}
}

func (c *Client) askEntry(ctx context.Context, id, failure, operation string, paths ...string) (FileInfo, error) {
	l, err := c.workOnFiles(ctx, id, failure, copyTimeout, operation, paths...)
	if err != nil {
		return FileInfo{}, err
	}
	entry, err := hearDue[inside.Entry](l)
	if err == nil {
		err = l.hearDone()
	}
	return newFileInfo(entry), l.finish(err)
}

// hearDue reads a message without which the answer is not whole.
func hearDue[T any](l *link) (T, error) {
	message, err := inside.Hear[T](l.in)
	if err == io.EOF {
		err = inside.ErrMalformed
	}
	return message, err
}

// hearDone returns io.EOF if the answer ends as it should.
func (l *link) hearDone() error {
	if _, _, err := l.in.Next(); err != nil {
		return err
	}
	return inside.ErrMalformed
}

func (c *Client) workOnFiles(ctx context.Context, id, failure string, timeout time.Duration, operation string, args ...string) (*link, error) {
	cmd := Command{Args: []string{inside.Init, inside.File, operation}, Timeout: timeout}
	for _, arg := range args {
		if err := checkPath(arg); err != nil {
			return nil, err
		}
		cmd.Args = append(cmd.Args, filetree.Argument(arg))
	}
	return c.openLink(ctx, id, failure, cmd, operation == inside.FileWrite)
}

func checkPath(path string) error {
	switch {
	case path == "":
		return fault.Refusef("name a file or a folder", "the path is empty")
	case len(path) >= syscall.PathMax:
		return fault.Refusef("use a shorter one", "the path is longer than %d bytes", syscall.PathMax-1)
	case strings.ContainsRune(path, 0):
		return fault.Refusef("leave it out", "the path holds a NUL byte")
	}
	return nil
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

// MaxFileSize bounds the bytes that [Client.OpenFile] reads, and that one [Client.PutFiles] writes.
const MaxFileSize = filetree.MaxBytes

var errFileTooLarge = fault.Refusef("split it", "one call carries at most 4 GiB: %w", syscall.EFBIG)

// File is a sandbox's file that is being read. It is not safe for concurrent use.
type File struct {
	// Info is as of its opening, with links followed.
	Info FileInfo

	link *link
	read int64
	// err is set once the link is closed.
	err error
}

// OpenFile begins to read a plain file, with paths and errors as for [Client.Stat].
// The content comes as it is read, until ctx ends. The caller must close the file.
func (c *Client) OpenFile(ctx context.Context, id, path string) (*File, error) {
	l, err := c.workOnFiles(ctx, id, "cannot read the file", 0, inside.FileRead, path)
	if err != nil {
		return nil, err
	}
	entry, err := hearDue[inside.Entry](l)
	if err != nil {
		return nil, l.finish(err)
	}
	return &File{Info: newFileInfo(entry), link: l}, nil
}

// Read returns [io.EOF] only after the whole file.
func (f *File) Read(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	n, err := f.link.in.Read(p)
	if f.read += int64(n); f.read > MaxFileSize {
		f.link.close(false)
		f.err = errFileTooLarge
	} else if err != nil {
		f.err = cmp.Or(f.link.finish(err), io.EOF)
	}
	return n, f.err
}

// Close ends the reading, and never fails.
func (f *File) Close() error {
	if f.err == nil {
		f.link.close(false)
		f.err = fs.ErrClosed
	}
	return nil
}

// NewFile is a file to write.
type NewFile struct {
	Path    string
	Content io.Reader
	// Attributes become its extended ones, as in [FileInfo]. They may hold 4 KiB.
	Attributes map[string]string
	// KeepExisting leaves a file that is there as it is.
	KeepExisting bool
}

// PutFile makes or replaces a file, and makes its parents, with paths and errors as
// for [Client.Stat]. It writes through a link. A file that is replaced keeps its
// mode, and stays as it was unless all of the content arrives.
func (c *Client) PutFile(ctx context.Context, id, path string, content io.Reader) (FileInfo, error) {
	return c.PutNewFile(ctx, id, NewFile{Path: path, Content: content})
}

// PutNewFile is [Client.PutFile] with all that a [NewFile] can say.
func (c *Client) PutNewFile(ctx context.Context, id string, file NewFile) (FileInfo, error) {
	written, err := c.put(ctx, id, func(yield func(NewFile, error) bool) { yield(file, nil) }, file.Path)
	if err != nil {
		return FileInfo{}, err
	}
	return written[0], nil
}

// PutFiles is [Client.PutFile] for up to [MaxListed] files, at the cost of one. It stops
// at the first error, and returns the files that were written by then. The audit
// log and a policy server see the call, and not its paths.
func (c *Client) PutFiles(ctx context.Context, id string, files iter.Seq2[NewFile, error]) (written []FileInfo, err error) {
	return c.put(ctx, id, files)
}

// put shows the path of an only file in the helper's arguments.
func (c *Client) put(ctx context.Context, id string, files iter.Seq2[NewFile, error], only ...string) (written []FileInfo, err error) {
	l, err := c.workOnFiles(ctx, id, "cannot write the file", 0, inside.FileWrite, only...)
	if err != nil {
		return nil, err
	}
	answered := make(chan error, 1)
	go func() {
		for size := 0; ; {
			entry, err := inside.Hear[inside.Entry](l.in)
			info := newFileInfo(entry)
			if size += info.weight(); err == nil && (len(written) == MaxListed || size > 2*maxListing) {
				err = inside.ErrMalformed
			}
			if err != nil {
				answered <- l.finish(err)
				return
			}
			written = append(written, info)
		}
	}()
	sent, err := sendFiles(l.out, files)
	_ = l.input.Close() // the helper knows a file that is cut, and drops it
	answer := <-answered
	switch {
	case err != nil && (answer == nil || !errors.Is(err, io.ErrClosedPipe)):
		return written, cmp.Or(ctx.Err(), err)
	case answer == nil && len(written) != sent:
		return written, l.explain(inside.ErrMalformed)
	}
	return written, answer
}

func sendFiles(out *inside.Sender, files iter.Seq2[NewFile, error]) (sent int, err error) {
	room, names, buffer := int64(MaxFileSize), 0, make([]byte, inside.MaxFrame/2)
	for file, err := range files {
		if err = cmp.Or(err, file.check()); err != nil {
			return sent, err
		}
		if names += (FileInfo{Path: file.Path, Attributes: file.Attributes}).weight(); sent == MaxListed || names > maxListing {
			return sent, fault.Refusef("write the rest in another call", "one call writes at most %d files, with 8 MiB of names", MaxListed)
		}
		if err := inside.Tell(out, inside.Put{Path: []byte(file.Path), Attributes: file.Attributes, Spare: file.KeepExisting}); err != nil {
			return sent, err
		}
		size, err := io.CopyBuffer(out, io.LimitReader(file.Content, room+1), buffer)
		if room -= size; room < 0 {
			return sent, errFileTooLarge
		} else if err != nil {
			return sent, fault.Failf("try again", "cannot write %s, as its content did not arrive: %w", file.Path, err)
		}
		if err := out.Conclude(nil); err != nil {
			return sent, err
		}
		sent++
	}
	return sent, out.Conclude(nil)
}

func (f NewFile) check() error {
	if (FileInfo{Attributes: f.Attributes}).weight() > inside.MaxAttributes {
		return fault.Refusef("set fewer or shorter ones", "the file's attributes take more than 4 KiB")
	}
	return checkPath(f.Path)
}

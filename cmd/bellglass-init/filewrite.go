package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	// mayWrite is W_OK.
	mayWrite = 2
	maxLinks = 40
)

func writeFiles(only []string, in *inside.Receiver, out *inside.Sender) error {
	var replacer filetree.Replacer
	buffer := make([]byte, inside.MaxFrame)
	for {
		put, err := inside.Hear[inside.Put](in)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		} else if len(only) > 0 && filetree.PathOf(only[0]) != string(put.Path) {
			return errUsage
		}
		path, err := filepath.Abs(string(put.Path))
		if err != nil {
			return err
		}
		if _, missing := os.Lstat(path); put.Spare && missing == nil {
			_, err = io.Copy(io.Discard, in)
		} else {
			err = writeFile(&replacer, path, func(draft io.Writer) error {
				_, err := io.CopyBuffer(struct{ io.Writer }{draft}, in, buffer)
				return cmp.Or(err, setAttributes(fmt.Sprint("/proc/self/fd/", draft.(*os.File).Fd()), put.Attributes))
			})
		}
		if err == nil {
			err = tellEntry(out, path)
		}
		if err != nil {
			return err
		}
	}
}

// writeFile keeps to what writing in place would do: it follows links, and minds the file's mode.
func writeFile(replacer *filetree.Replacer, path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return checkPlain(path, info)
	default:
		if err := syscall.Access(path, mayWrite); err != nil {
			return &fs.PathError{Op: "write", Path: path, Err: err}
		}
	}
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		// Not cleaned, since ".." after a link leads elsewhere.
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	return replacer.Replace(path, fill)
}

func setAttributes(path string, attributes map[string]string) error {
	for name, value := range attributes {
		if err := syscall.Setxattr(path, attributeSpace+name, []byte(value), 0); err != nil {
			return fmt.Errorf("set the attribute %s: %w", name, err)
		}
	}
	return nil
}

func move(from, to string, out *inside.Sender) error {
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if err = syscall.Rename(from, to); err == syscall.EXDEV {
		err = moveAcross(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "move", Old: from, New: to, Err: err}
	}
	return tellEntry(out, to)
}

// moveAcross is needed because /tmp, the home and the workspace are each a mount of their own.
// It removes nothing until the whole copy has its name.
func moveAcross(from, to string) error {
	if err := syscall.Access(filepath.Dir(from), mayWrite); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(to), ".bellglass-move-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	defer syscall.Umask(syscall.Umask(0))
	stream, feed := io.Pipe()
	go func() { _ = feed.CloseWithError(filetree.Pack(feed, from)) }()
	report, err := filetree.Unpack(context.Background(), stream, filetree.Destination{Path: staging, Name: "copy", InSandbox: true})
	if err != nil {
		return err
	} else if len(report.Omissions) > 0 {
		return fmt.Errorf("%s: %s", filepath.Join(from, report.Omissions[0].Path), report.Omissions[0].Reason)
	}
	copied := filepath.Join(staging, "copy")
	err = filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = setAttributes(copied+path[len(from):], attributesOf(path))
		}
		return err
	})
	if err == nil {
		err = syscall.Rename(copied, to)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(from)
}

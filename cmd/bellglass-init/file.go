package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

var errNotPlain = inside.Failure{Text: "it is a socket, a device or a pipe", Errno: syscall.EINVAL}

// workOnFiles does one of the operations that package inside lists.
func workOnFiles(args []string) error {
	buffered := bufio.NewWriterSize(os.Stdout, 64<<10)
	out := &inside.Sender{To: os.Stdout}
	if len(args) > 0 && args[0] == inside.FileList {
		out.To = buffered
	}
	return errors.Join(out.Conclude(operate(args, os.Stdin, out)), buffered.Flush())
}

func operate(args []string, in io.Reader, out *inside.Sender) error {
	if len(args) > 0 && args[0] == inside.FileWrite {
		return writeFiles(args[1:], &inside.Receiver{From: bufio.NewReader(in)}, out)
	} else if len(args) < 2 {
		return errUsage
	}
	path, err := filepath.Abs(filetree.PathOf(args[1]))
	if err != nil {
		return err
	}
	switch operation, more := args[0], args[2:]; {
	case operation == inside.FileStat:
		return tellEntry(out, path)
	case operation == inside.FileRead:
		return readFile(path, out)
	case operation == inside.FileRemove:
		return remove(path)
	case operation == inside.FileMake:
		return makeFolder(path, out)
	case len(more) != 1:
		return errUsage
	case operation == inside.FileMove:
		return move(path, filetree.PathOf(more[0]), out)
	case operation == inside.FileWatch:
		return watch(path, more[0] == "true", out)
	case operation == inside.FileList:
		if depth, err := strconv.Atoi(more[0]); err == nil {
			return listFolder(path, depth, out)
		}
	}
	return errUsage
}

func readFile(path string, out *inside.Sender) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0) // or a pipe would hold it up
	if err != nil {
		return err
	}
	defer closeAll(file)
	info, err := file.Stat()
	if err == nil {
		err = checkPlain(path, info)
	}
	if err == nil {
		err = inside.Tell(out, entryOf(path, info))
	}
	if err == nil {
		_, err = io.CopyBuffer(out, struct{ io.Reader }{file}, make([]byte, inside.MaxFrame))
	}
	return err
}

func checkPlain(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return &fs.PathError{Op: "open", Path: path, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		return &fs.PathError{Op: "open", Path: path, Err: errNotPlain}
	}
	return nil
}

// remove spares the root, where it would empty each writable mount and then fail.
func remove(path string) error {
	if path == "/" {
		return &fs.PathError{Op: "remove", Path: path, Err: syscall.EINVAL}
	}
	return os.RemoveAll(path)
}

func makeFolder(path string, out *inside.Sender) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.EEXIST}
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	return tellEntry(out, path)
}

// listFolder goes breadth first, so that a listing which is cut has the top of the tree.
func listFolder(top string, depth int, out *inside.Sender) error {
	listed := 0
	for level := []string{top}; depth > 0 && len(level) > 0; depth-- {
		var below []string
		for _, dir := range level {
			children, err := os.ReadDir(dir)
			if err != nil && dir == top {
				return err
			}
			for _, child := range children {
				entry, err := describe(filepath.Join(dir, child.Name()))
				if err != nil {
					continue // it has gone
				}
				if listed++; entry.Mode.IsDir() {
					below = append(below, string(entry.Path))
				}
				if err := inside.Tell(out, entry); err != nil || listed > inside.MaxListed {
					return err
				}
			}
		}
		level = below
	}
	return nil
}

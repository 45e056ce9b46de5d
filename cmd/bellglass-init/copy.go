package main

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/filetree"
)

// copyVerbs are the inside half of 'bellglass cp' and of a new volume.
var copyVerbs = map[string]func(args []string) error{"pack": pack, "unpack": unpack, "seed": seedVolume}

// pack PATH writes a tree to standard output.
func pack(args []string) error {
	if len(args) != 1 {
		return errUsage
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	if err := filetree.Pack(out, args[0]); err != nil {
		return err
	}
	return out.Flush()
}

// unpack PATH NAME reads a tree from standard input.
func unpack(args []string) error {
	if len(args) != 2 {
		return errUsage
	}
	_, err := filetree.Unpack(bufio.NewReaderSize(os.Stdin, 64<<10), filetree.Destination{Path: args[0], Name: args[1], KeepLinks: true})
	return err
}

// seedVolume FROM TO fills a new volume.
func seedVolume(args []string) error {
	if len(args) != 2 {
		return errUsage
	}
	return seed(args[0], args[1])
}

// seed gives an empty folder the contents and the mode of another, if that exists.
func seed(from, to string) error {
	from, err := filepath.EvalSymlinks(from + "/.")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	stream, feed := io.Pipe()
	go func() { _ = feed.CloseWithError(filetree.Pack(feed, from)) }()
	if _, err := filetree.Unpack(stream, filetree.Destination{Path: to, Name: ".", KeepLinks: true}); err != nil {
		return err
	}
	return os.Chmod(to, info.Mode()&(fs.ModePerm|fs.ModeSticky)|0o700)
}

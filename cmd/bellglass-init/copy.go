package main

import (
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

// copyVerbs are the inside half of 'bellglass cp', of a new volume and of a snapshot.
var copyVerbs = map[string]func(args []string) error{"pack": pack, "unpack": unpack, "seed": seedVolume, inside.Save: save, inside.Restore: restore}

// pack PATH writes a tree to standard output.
func pack(args []string) error {
	if len(args) != 1 {
		return errUsage
	}
	return filetree.Pack(os.Stdout, filetree.PathOf(args[0]))
}

// unpack PATH NAME reads a tree from standard input, and reports on standard output.
func unpack(args []string) error {
	if len(args) != 2 {
		return errUsage
	}
	syscall.Umask(0)
	report, err := filetree.Unpack(context.Background(), os.Stdin, filetree.Destination{Path: filetree.PathOf(args[0]), Name: filetree.PathOf(args[1]), InSandbox: true})
	return errors.Join(err, report.Send(os.Stdout))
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
	syscall.Umask(0)
	stream, feed := io.Pipe()
	go func() { _ = feed.CloseWithError(filetree.Pack(feed, from)) }()
	report, err := filetree.Unpack(context.Background(), stream, filetree.Destination{Path: to, Name: ".", InSandbox: true})
	if err != nil {
		return err
	}
	if failure := report.Failure; failure.Reason != "" {
		return fmt.Errorf("%s: %s", filepath.Join(from, failure.Path), failure.Reason)
	}
	return os.Chmod(to, info.Mode()&(fs.ModePerm|fs.ModeSticky)|0o700)
}

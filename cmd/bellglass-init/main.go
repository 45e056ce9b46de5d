// Command bellglass-init is the inside half of 'bellglass start', 'cp' and 'logs'.
// It lets them work with any image, and has no right that the workload lacks.
//
//	bellglass-init                    be the first process
//	bellglass-init supervise          run background jobs, as its child
//	bellglass-init spawn COMMAND...   start a job, print its ID, and last as long as it does
//	bellglass-init logs|follow ID     print a job's output so far, or to its end
//	bellglass-init pack PATH          write a tree to standard output
//	bellglass-init unpack PATH NAME   read a tree from standard input
//	bellglass-init seed FROM TO       fill a new volume
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/filetree"
)

// self, like isSpawn, repeats a fact of package wire. To import that would triple
// this program's size, and its garbage would wake a collector that needs more syscalls.
const self = "/.bellglass/bellglass-init"

// isSpawn holds only where the shim has judged the command that follows.
func isSpawn(argv []string) bool {
	return len(argv) > 2 && filepath.Base(argv[0]) == filepath.Base(self) && argv[1] == "spawn"
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0 && os.Getpid() == 1:
		beFirst()
	case len(args) == 1 && args[0] == superviseArg:
		return supervise()
	case isSpawn(os.Args):
		return spawn(args[1:])
	case len(args) == 2 && (args[0] == "logs" || args[0] == "follow"):
		return printLog(request{Job: args[1], Follow: args[0] == "follow"})
	case len(args) == 2 && args[0] == "pack":
		out := bufio.NewWriterSize(os.Stdout, 64<<10)
		if err := filetree.Pack(out, args[1]); err != nil {
			return err
		}
		return out.Flush()
	case len(args) == 3 && args[0] == "unpack":
		_, err := filetree.Unpack(bufio.NewReaderSize(os.Stdin, 64<<10), filetree.Destination{Path: args[1], Name: args[2], KeepLinks: true})
		return err
	case len(args) == 3 && args[0] == "seed":
		return seed(args[1], args[2])
	}
	return errors.New("bellglass-init is for bellglass to run inside a sandbox: see 'bellglass start --help'")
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

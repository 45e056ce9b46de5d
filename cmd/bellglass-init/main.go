// Command bellglass-init is the inside half of 'bellglass start' and 'bellglass
// cp'. It lets them work with any image, and has no right that the workload lacks.
//
//	bellglass-init                    be the first process
//	bellglass-init pack PATH          write a tree to standard output
//	bellglass-init unpack PATH NAME   read a tree from standard input
package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/bellglass/bellglass/internal/filetree"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0 && os.Getpid() == 1:
		// With SIGCHLD ignored the kernel reaps orphans, and with the rest ignored
		// a stray pkill does not end the sandbox. Nothing here needs a new thread,
		// which a sandbox at its process limit could not give.
		signal.Ignore()
		for {
			_ = syscall.Pause()
		}
	case len(args) == 2 && args[0] == "pack":
		out := bufio.NewWriterSize(os.Stdout, 64<<10)
		if err := filetree.Pack(out, args[1]); err != nil {
			return err
		}
		return out.Flush()
	case len(args) == 3 && args[0] == "unpack":
		_, err := filetree.Unpack(bufio.NewReaderSize(os.Stdin, 64<<10), filetree.Destination{Path: args[1], Name: args[2], KeepLinks: true})
		return err
	}
	return errors.New("bellglass-init is for bellglass to run inside a sandbox: see 'bellglass start --help'")
}

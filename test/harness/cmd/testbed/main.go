// Command testbed starts a private containerd for work by hand.
//
//	testbed [flags] COMMAND...   run one command inside, then stop
//	testbed [flags]              stay up until interrupted
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/test/harness"
)

func main() {
	err := run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	debian := flag.Bool("debian", false, "also import "+harness.DebianImage)
	debug := flag.Bool("debug", false, "make containerd and its shims log at debug level")
	config := flag.String("config", "", "absolute path of a bellglass config `file`")
	path := flag.String("path", "", "`folder` to search first for programs")
	link := flag.String("link", "", "make `file` a link to the script that runs a command inside")
	flag.Parse()

	options := harness.Options{Images: []harness.Image{harness.Busybox(), harness.Pause()}}
	if *debian {
		options.Images = append(options.Images, harness.Debian())
	}
	if *debug {
		options.ContainerdConfig = harness.DefaultContainerdConfig + "[debug]\nlevel = \"debug\"\n"
	}
	if *config != "" {
		options.Env = []string{"BELLGLASS_CONFIG=" + *config}
	}
	if *path != "" {
		options.Path = []string{*path}
	}

	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	d, err := harness.Start(options)
	if err != nil {
		return err
	}
	defer func() {
		if leaks, _ := d.Leaks(); len(leaks) > 0 {
			fmt.Fprintf(os.Stderr, "testbed: removing what was still there:\n  %s\n", strings.Join(leaks, "\n  "))
		}
		if stopErr := d.Stop(); stopErr != nil {
			err = stopErr
		}
	}()

	enter := d.EnterScript()
	if *link != "" {
		if err := os.Symlink(enter, *link); err != nil {
			return err
		}
		defer func() { _ = os.Remove(*link) }()
	}
	if flag.NArg() == 0 {
		fmt.Printf("Run commands inside with %s, for example:\n  %[1]s nerdctl run --rm --runtime %s %s id\nLogs are in %s/log. Interrupt to stop.\n",
			enter, harness.Bellglass, harness.BusyboxImage, d.Dir)
		<-interrupted
		return nil
	}

	command := exec.Command(enter, flag.Args()...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	done := make(chan error, 1)
	go func() { done <- command.Run() }()
	select {
	case err := <-done:
		return err
	case <-interrupted:
		return errors.New("interrupted")
	}
}

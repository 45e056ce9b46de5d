package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// runKeeper owns all that a daemon has on the machine: its cgroups, its PID 1
// and its folder. It prints PID 1's pid, and removes everything once its stdin
// closes, so nothing stays even if the test is killed.
func runKeeper(dir string) (err error) {
	// Whoever reads our output may be gone, and the cleaning must go on.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)

	cgroups, err := hierarchies(filepath.Base(dir))
	defer func() { err = errors.Join(err, removeCgroups(cgroups), os.RemoveAll(dir)) }()
	if err != nil {
		return err
	}
	for _, h := range cgroups {
		if err := h.create(); err != nil {
			return err
		}
	}

	first := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{initName, dir}, Stdin: os.Stdin, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		},
	}
	ready, err := first.StdoutPipe()
	if err != nil {
		return err
	}
	if err := first.Start(); err != nil {
		return fmt.Errorf("create the namespaces: %w", err)
	}
	// With PID 1 the kernel ends every process inside, and so drops every mount.
	defer func() { _ = first.Process.Kill() }()
	if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
		return errors.New("the namespaces could not be set up")
	}
	go func() { _ = first.Wait() }()

	fmt.Println(first.Process.Pid)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func removeCgroups(cgroups []hierarchy) error {
	return Await(time.Minute, func() error {
		var errs []error
		for _, h := range cgroups {
			errs = append(errs, h.remove())
		}
		return errors.Join(errs...)
	})
}

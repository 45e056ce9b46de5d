package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// newCommand finds a program, to be run where this one runs.
func newCommand(args []string) (command, error) {
	path, err := exec.LookPath(args[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return command{}, fmt.Errorf("%s: command not found", args[0])
	} else if err != nil {
		return command{}, fmt.Errorf("cannot run %s: %w", args[0], errors.Unwrap(err))
	}
	dir, err := syscall.Getwd()
	return command{Path: []byte(path), Dir: []byte(dir), Args: newList(args), Env: newList(os.Environ())}, err
}

// spawn stays while a server runs, since the shim counts a sandbox with an exec as in use.
func spawn(args []string, isServer bool) error {
	signal.Ignore() // its arguments are the job's, so a pkill -f matches both
	prepare, verb := newCommand, inside.Spawn
	if os.Getenv(inside.EnvShell) != "" {
		prepare = newShellCommand
	}
	if isServer {
		verb = inside.Serve
	}
	c, err := prepare(args)
	if err != nil {
		return err
	}
	return ask(request{Verb: verb, Command: c}, func(r reply) error {
		_, err := fmt.Println(r.Job.ID)
		return err
	})
}

// relay prints the replies to a request.
func relay(r request) error {
	out := json.NewEncoder(os.Stdout)
	return ask(r, func(each reply) error { return out.Encode(each.Reply) })
}

// ask passes each of the supervisor's replies to take.
func ask(r request, take func(reply) error) error {
	peer, err := dial()
	if err != nil {
		return fmt.Errorf("cannot reach the first process: %w", err)
	}
	defer func() { _ = peer.Close() }()
	replies, sendErr := json.NewDecoder(peer), json.NewEncoder(peer).Encode(r)
	for err == nil {
		var next reply
		switch {
		case sendErr != nil || replies.Decode(&next) != nil:
			return errors.New("the supervisor has ended, or could not start")
		case next.Error != "":
			return errors.New(next.Error)
		case next.Done:
			return nil
		}
		err = take(next)
	}
	return err
}

// dial is patient, since the first process may have only just started.
func dial() (*os.File, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err = syscall.Connect(fd, address); err == nil || time.Now().After(deadline) {
			return os.NewFile(uintptr(fd), "supervisor"), err
		}
	}
}

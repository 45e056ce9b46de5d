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
)

// spawn stays while the job runs, since the shim counts a sandbox with an exec as in use.
func spawn(args []string) error {
	path, err := exec.LookPath(args[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s: command not found", args[0])
	} else if err != nil {
		return fmt.Errorf("cannot run %s: %w", args[0], errors.Unwrap(err))
	}
	dir, err := syscall.Getwd()
	if err != nil {
		return err
	}
	signal.Ignore() // its arguments are the job's, so a pkill -f matches both
	return ask(request{Path: path, Args: args, Dir: dir, Env: os.Environ()}, func(r reply) (last bool, err error) {
		if r.Job != "" {
			_, err = fmt.Println(r.Job)
		}
		return r.Status != nil, err
	})
}

func printLog(asked request) error {
	return ask(asked, func(r reply) (last bool, err error) {
		if r.Lost > 0 {
			fmt.Printf("[bellglass: %d bytes left out]\n", r.Lost)
		}
		if _, err = os.Stdout.Write(r.Output); r.Status != nil {
			fmt.Printf("[bellglass: it ended with status %d]\n", *r.Status)
		}
		return r.Status != nil || !asked.Follow, err
	})
}

// ask passes each of the supervisor's replies to take, until the last.
func ask(r request, take func(reply) (last bool, err error)) error {
	peer, err := dial()
	if err != nil {
		return fmt.Errorf("cannot reach the first process: %w", err)
	}
	defer func() { _ = peer.Close() }()
	replies, sendErr := json.NewDecoder(peer), json.NewEncoder(peer).Encode(r)
	for last := false; !last && err == nil; {
		var next reply
		if sendErr != nil || replies.Decode(&next) != nil {
			return errors.New("the supervisor has ended, or could not start")
		} else if next.Error != "" {
			return errors.New(next.Error)
		}
		last, err = take(next)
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

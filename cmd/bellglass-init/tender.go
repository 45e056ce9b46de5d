package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Package unix has these, but would add to this program's size.
const (
	setChildSubreaper = 36
	processLimit      = 6
)

// spareProcesses is how far a job's process limit lies below the sandbox's. A
// job that forks without end thus leaves room for the command that kills it.
const spareProcesses = 24

// report is a tender's word to the supervisor: first a PID or an Error, then a Status.
type report struct {
	PID    int
	Error  string
	Status int
}

// tend runs the command on standard input, with standard error as its output. It
// adopts the command's orphans, so that even a daemon stays known as part of the
// job, and lasts as long as any of them.
func tend() error {
	reports := json.NewEncoder(os.Stdout)
	var c command
	if err := json.NewDecoder(os.Stdin).Decode(&c); err != nil {
		return err
	}
	first, err := c.start()
	if err != nil {
		return reports.Encode(report{Error: fmt.Sprintf("cannot run %s: %v", c.Path, err)})
	}
	// Only now, since the job would inherit it. To ignore SIGCHLD would lose the status.
	for each := syscall.SIGHUP; each <= syscall.SIGSYS; each++ {
		if each != syscall.SIGCHLD {
			signal.Ignore(each)
		}
	}
	_ = os.Stderr.Close()
	// Without a supervisor there are still orphans to reap.
	_ = reports.Encode(report{PID: first})
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == first && status.Signaled():
			first, _ = 0, reports.Encode(report{Status: 128 + int(status.Signal())})
		case pid == first:
			first, _ = 0, reports.Encode(report{Status: status.ExitStatus()})
		case err != nil && err != syscall.EINTR:
			return nil
		}
	}
}

func (c command) start() (pid int, err error) {
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return 0, os.NewSyscallError("prctl", errno)
	}
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer func() { _ = nothing.Close() }()
	var limit syscall.Rlimit
	if syscall.Getrlimit(processLimit, &limit) == nil && limit.Cur > 4*spareProcesses {
		// Neither can fail, as both lie within the hard limit.
		_ = syscall.Setrlimit(processLimit, &syscall.Rlimit{Cur: limit.Cur - spareProcesses, Max: limit.Max})
		defer func() { _ = syscall.Setrlimit(processLimit, &limit) }()
	}
	// Package os would probe for pidfd calls, which the log would show as denied.
	return syscall.ForkExec(string(c.Path), c.Args.items(), &syscall.ProcAttr{
		Dir: string(c.Dir), Env: c.Env.items(), Files: []uintptr{nothing.Fd(), 2, 2}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
}

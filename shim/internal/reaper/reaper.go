// Package reaper collects the exit of every child of the shim, including the
// sandbox, which the shim inherits from runsc. Unlike containerd's reaper it
// keeps the whole wait status: gVisor exits with 137 when its guest is killed,
// and dies of signal 9 when it is killed itself.
package reaper

import (
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"time"

	runc "github.com/containerd/go-runc"
	"golang.org/x/sys/unix"
)

// Exit is how a child ended.
type Exit struct{ unix.WaitStatus }

// Code is the status as a shell reports it.
func (e Exit) Code() int {
	if e.Signaled() {
		return 128 + int(e.Signal())
	}
	return e.ExitStatus()
}

var (
	// mu guards waiters, adopting and orphans. It is held from a fork until
	// the child has a waiter, and while reaping, so that no exit is missed.
	mu       sync.Mutex
	waiters  = map[int]chan Exit{}
	adopting int
	orphans  map[int]Exit
)

// Run starts reaping, and makes go-runc wait through this package.
var Run = sync.OnceFunc(func() {
	runc.Monitor = monitor{}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCHLD)
	go func() {
		for range signals {
			reap()
		}
	}()
})

func reap() {
	mu.Lock()
	defer mu.Unlock()
	for {
		var exit Exit
		pid, err := unix.Wait4(-1, &exit.WaitStatus, unix.WNOHANG, nil)
		switch {
		case err == unix.EINTR:
		case err != nil || pid <= 0:
			return
		case exit.Stopped(): // a traced child that has not ended
		case waiters[pid] != nil:
			waiters[pid] <- exit
			delete(waiters, pid)
		case adopting > 0:
			orphans[pid] = exit
		}
	}
}

// Start starts cmd. The channel gets its exit, after which Release must be called.
func Start(cmd *exec.Cmd) (<-chan Exit, error) {
	mu.Lock()
	defer mu.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan Exit, 1)
	waiters[cmd.Process.Pid] = exited
	return exited, nil
}

// Release frees what a command that has exited still holds.
func Release(cmd *exec.Cmd) {
	_ = cmd.Wait() // reports only that the child is reaped already
	// After that error, its pidfd would stay open until a garbage collection.
	_ = cmd.Process.Release()
}

// Child is a process that the shim inherited.
type Child struct {
	Pid    int
	Exited <-chan Exit
}

// Adopt calls spawn, which returns the pid of a process that it left behind.
// The child's exit is kept even if it comes before spawn returns.
func Adopt(spawn func() (pid int, err error)) (*Child, error) {
	mu.Lock()
	if adopting++; orphans == nil {
		orphans = map[int]Exit{}
	}
	mu.Unlock()
	pid, err := spawn()

	mu.Lock()
	defer mu.Unlock()
	exit, ended := orphans[pid]
	if adopting--; adopting == 0 {
		orphans = nil
	}
	if err != nil {
		return nil, err
	}
	exited := make(chan Exit, 1)
	if ended {
		exited <- exit
	} else {
		waiters[pid] = exited
	}
	return &Child{pid, exited}, nil
}

// Kill ends the child.
func (c *Child) Kill() { c.Signal(unix.SIGKILL) }

// Signal signals the child. Once it is reaped, its pid may be another's and is left alone.
func (c *Child) Signal(signal unix.Signal) {
	mu.Lock()
	defer mu.Unlock()
	if waiters[c.Pid] == c.Exited {
		_ = unix.Kill(c.Pid, signal) // cannot fail on an unreaped child
	}
}

type monitor struct{}

func (monitor) Start(cmd *exec.Cmd) (chan runc.Exit, error) {
	cmd.WaitDelay = time.Second // a hook's child may still hold the output pipe
	exited, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	result := make(chan runc.Exit, 1)
	go func() { result <- runc.Exit{Status: (<-exited).Code(), Pid: cmd.Process.Pid, Timestamp: time.Now()} }()
	return result, nil
}

func (m monitor) StartLocked(cmd *exec.Cmd) (chan runc.Exit, error) { return m.Start(cmd) }

func (monitor) Wait(cmd *exec.Cmd, result chan runc.Exit) (int, error) {
	exit := <-result
	Release(cmd)
	return exit.Status, nil
}

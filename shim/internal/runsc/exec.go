package runsc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/gvisor"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

// Process is a running exec.
type Process struct {
	// HostPid is the runsc that stands for it on the host, or else the sandbox.
	// Signals sent there do not reach it; they go to GuestPid.
	HostPid, GuestPid int
	// Exited gets the exit of that runsc, which passes on the process's status, or the like of it.
	Exited <-chan reaper.Exit
}

// ExecOptions describe a new process.
type ExecOptions struct {
	Process *specs.Process
	Stdio   Stdio
	// Sandbox is the ID of the container's sandbox, and SandboxPid its host process.
	Sandbox    string
	SandboxPid int
	// Lifetime ends when the sandbox does, and runsc with it.
	Lifetime context.Context
}

// Exec starts a process in a running container. runsc stays attached: detached
// it is slower, and drops every argument that holds the word "detach".
func (r *Runtime) Exec(ctx context.Context, id string, o ExecOptions) (*Process, error) {
	var process *Process
	err := call(ctx, "exec", bootTimeout, func(ctx context.Context) (err error) {
		// A terminal needs runsc, which passes on its signals.
		if !o.Process.Terminal && gvisor.IsShipped(r.Path) {
			process, err = r.execDirectly(ctx, id, o)
			return err
		}
		return withErrorLog(func(flag string) (err error) {
			process, err = r.exec(ctx, flag, id, o)
			return err
		})
	})
	return process, err
}

func (r *Runtime) exec(ctx context.Context, logFlag, id string, o ExecOptions) (*Process, error) {
	// The environment may hold secrets, so it stays off the disk and the command line.
	description, err := NewMemoryFile()
	if err != nil {
		return nil, err
	}
	defer func() { _ = description.Close() }()
	if err := json.NewEncoder(description).Encode(o.Process); err != nil {
		return nil, err
	}
	// The pid file is a pipe: it tells at once that the process runs, or by
	// closing that it never will.
	pidReader, pidWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = pidReader.Close() }()

	cmd := r.command(o.Lifetime, logFlag, "exec", "--process", description.Path(), "--internal-pid-file", "/proc/self/fd/3")
	o.Stdio.Set(cmd)
	cmd.ExtraFiles = []*os.File{pidWriter}
	if o.Process.Terminal {
		// runsc passes on the SIGWINCH that it gets as the terminal's owner.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	} else {
		// runsc's own complaints would read as the command's.
		cmd.Stderr, cmd.ExtraFiles = nil, append(cmd.ExtraFiles, o.Stdio[2])
		cmd.Args = append(cmd.Args, "--pass-fd=4:2")
	}
	cmd.Args = append(cmd.Args, id)
	ended, err := reaper.Start(cmd)
	_ = pidWriter.Close()
	if err != nil {
		return nil, err
	}
	hostPid, exited := cmd.Process.Pid, make(chan reaper.Exit, 1)
	go func() {
		exit := <-ended
		reaper.Release(cmd)
		exited <- exit
	}()

	// A process may have started even if the caller has given up, and must not
	// be left without an owner: only the deadline ends the wait.
	deadline, _ := ctx.Deadline()
	if err := pidReader.SetReadDeadline(deadline); err != nil {
		return nil, err
	}
	text := make([]byte, 16)
	n, _ := pidReader.Read(text)
	pid, err := strconv.Atoi(string(text[:n]))
	if err != nil {
		select {
		case exit := <-exited:
			return nil, fmt.Errorf("exit status %d", exit.Code())
		case <-time.After(time.Second):
			return nil, errors.Join(errors.New("no process started"), cmd.Process.Kill())
		}
	}
	return &Process{HostPid: hostPid, GuestPid: pid, Exited: exited}, nil
}

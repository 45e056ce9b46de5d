// Package runsc drives the runsc program for one sandbox. Every call that
// should end has a deadline, since a frozen sandbox blocks runsc forever.
package runsc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	runc "github.com/containerd/go-runc"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

const (
	// bootTimeout allows for a sandbox that boots under a small CPU limit.
	bootTimeout = 2 * time.Minute
	callTimeout = 15 * time.Second
)

// Runtime is runsc with the flags of one sandbox.
type Runtime struct {
	// Path is the program. Dir is the folder under which it keeps its state.
	Path, Dir string
	Platform  string
	// NoCgroup is set where the sandbox could not be given one.
	NoCgroup bool
	// Networked is set where the spec names a network namespace made for the sandbox.
	Networked bool
	// CachesMounts trusts each bind not to change from outside, unless a hint in the spec says that it may.
	CachesMounts bool
	// Entrance, if set, is a cgroup that runsc cannot join, and is started in.
	Entrance *os.File

	// owesDebug is set where Create has left it to StartAlone to turn the debug stream on.
	owesDebug bool
}

func (r *Runtime) flags() []string {
	network := "none"
	if r.Networked {
		network = "sandbox"
	}
	access := "shared"
	if r.CachesMounts {
		access = "exclusive"
	}
	return []string{
		// The control socket lies in the state folder, and under the bundle's
		// long path runsc would silently move it to a shared place.
		"--root=/proc/self/cwd/state",
		"--platform=" + r.Platform,
		"--network=" + network,
		"--oci-seccomp",
		"--overlay2=none",
		"--file-access-mounts=" + access,
		"--host-uds=none",
		"--host-fifo=none",
		// The default leaves a mount in the state folder.
		"--gofer-network-namespace=new",
		"--ignore-cgroups=" + strconv.FormatBool(r.NoCgroup || r.Entrance != nil),
	}
}

func (r *Runtime) client(flags ...string) *runc.Runc {
	return &runc.Runc{Command: r.Path, WorkDir: r.Dir, ExtraArgs: append(r.flags(), flags...)}
}

// command serves the calls that go-runc lacks.
func (r *Runtime) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.Path, append(r.flags(), args...)...)
	cmd.Dir = r.Dir
	return cmd
}

// confine is for the calls that leave a part of the sandbox behind.
func (r *Runtime) confine(cmd *exec.Cmd) {
	if r.Entrance != nil {
		cmd.SysProcAttr = &unix.SysProcAttr{UseCgroupFD: true, CgroupFD: int(r.Entrance.Fd())}
	}
}

func run(cmd *exec.Cmd) error {
	exited, err := reaper.Start(cmd)
	if err != nil {
		return err
	}
	exit := <-exited
	reaper.Release(cmd)
	if exit.Code() != 0 {
		return fmt.Errorf("exit status %d", exit.Code())
	}
	return nil
}

func output(cmd *exec.Cmd, into any) error {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := run(cmd); err != nil {
		return fmt.Errorf("%w: %s", err, stderr.String())
	}
	return json.Unmarshal([]byte(stdout.String()), into)
}

// call runs do under a deadline. The error's text may come from the sandbox.
func call(ctx context.Context, verb string, timeout time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := do(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("runsc %s: the sandbox did not answer: %w", verb, ctx.Err())
	}
	if unloadable := loadError(err.Error()); unloadable != nil {
		return unloadable
	}
	return fmt.Errorf("runsc %s: %s", verb, safetext.Line(strings.TrimSpace(err.Error())))
}

// Stdio is a process's standard input, output and error.
type Stdio [3]*os.File

// Set gives cmd the files.
func (s Stdio) Set(cmd *exec.Cmd) { cmd.Stdin, cmd.Stdout, cmd.Stderr = s[0], s[1], s[2] }

// createIO has the one method of runc.IO that a create calls.
type createIO struct {
	runc.IO
	runtime *Runtime
	files   Stdio
}

func (c createIO) Set(cmd *exec.Cmd) {
	c.files.Set(cmd)
	c.runtime.confine(cmd)
}

// CreateOptions describe a new container.
type CreateOptions struct {
	Bundle string
	// Stdio counts for a sandbox's first container. The others get theirs at start.
	Stdio Stdio
	// Console gets the terminal, if the spec asks for one.
	Console *runc.Socket
	// Crash gets the report if gVisor itself crashes.
	Crash *MemoryFile
	// Memory is the sandbox's limit, in bytes.
	Memory int64
	// ShieldsFirst has the first process ignore what it does not handle, as under Linux.
	ShieldsFirst bool
	// TraceSession is the text of a seccheck config. DebugLog is where the
	// sentry writes its debug stream. Either may be empty.
	TraceSession, DebugLog string
	// StartsAlone promises that StartAlone follows, so the debug stream need not cover the boot.
	StartsAlone bool
}

// cachedFiles sizes gVisor's cache of looked-up files. Its default, 1,000 for each
// mount, is too small for a repository. An entry costs the sandbox's memory,
// and up to three of gVisor's descriptors.
func cachedFiles(memory int64) int64 {
	const least, most, memoryEach = 1000, 10000, 32 << 10
	var descriptors unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors) // cannot fail
	return max(least, min(most, memory/memoryEach, int64(min(descriptors.Max, math.MaxInt32))/3))
}

// Create makes a container and returns the host pid of its sandbox.
func (r *Runtime) Create(ctx context.Context, id string, o CreateOptions) (pid int, err error) {
	options := &runc.CreateOpts{IO: createIO{runtime: r, files: o.Stdio}, PidFile: filepath.Join(r.Dir, id+".pid")}
	if o.Console != nil {
		options.ConsoleSocket = o.Console
	}
	flags := []string{"--panic-log=" + o.Crash.Path(), "--dcache=" + strconv.FormatInt(cachedFiles(o.Memory), 10)}
	if o.ShieldsFirst {
		flags = append(flags, "--signal-unkillable-policy=linux")
	}
	if o.TraceSession != "" {
		session := filepath.Join(r.Dir, "trace.json")
		if err := os.WriteFile(session, []byte(o.TraceSession), 0o600); err != nil {
			return 0, err
		}
		flags = append(flags, "--pod-init-config="+session)
	}
	if o.DebugLog != "" {
		r.owesDebug = o.StartsAlone && r.canStartDirectly()
		flags = append(flags, "--debug="+strconv.FormatBool(!r.owesDebug), "--debug-command=boot", "--debug-log-format=json", "--debug-log="+o.DebugLog)
	}
	err = call(ctx, "create", bootTimeout, func(ctx context.Context) error {
		return withErrorLog(func(flag string) error {
			return r.client(append(flags, flag)...).Create(ctx, id, o.Bundle, options)
		})
	})
	if err != nil {
		return 0, err
	}
	pid, err = runc.ReadPidFile(options.PidFile)
	return pid, errors.Join(err, os.Remove(options.PidFile))
}

// Start runs a created container's program.
func (r *Runtime) Start(ctx context.Context, id string, stdio Stdio) error {
	return call(ctx, "start", bootTimeout, func(ctx context.Context) error {
		return withErrorLog(func(flag string) error {
			cmd := r.command(ctx, flag, "start", id)
			stdio.Set(cmd)
			r.confine(cmd)
			return run(cmd)
		})
	})
}

// Wait returns the status of a container that is not its sandbox's first. It
// lasts as long as the container, or ctx.
func (r *Runtime) Wait(ctx context.Context, id string) (int, error) {
	var result struct{ ExitStatus *int }
	if err := output(r.command(ctx, "wait", id), &result); err != nil || result.ExitStatus == nil {
		return 0, errors.Join(errors.New("runsc wait gave no status"), err)
	}
	return *result.ExitStatus, nil
}

// Signal signals a container's first process, or all of them.
func (r *Runtime) Signal(ctx context.Context, id string, signal unix.Signal, all bool) error {
	return call(ctx, "kill", callTimeout, func(ctx context.Context) error {
		return r.client().Kill(ctx, id, int(signal), &runc.KillOpts{All: all})
	})
}

// SignalProcess signals one process, by its pid inside the sandbox.
func (r *Runtime) SignalProcess(ctx context.Context, id string, pid int, signal unix.Signal) error {
	return call(ctx, "kill", callTimeout, func(ctx context.Context) error {
		return withErrorLog(func(flag string) error {
			return run(r.command(ctx, flag, "kill", "--pid", strconv.Itoa(pid), id, strconv.Itoa(int(signal))))
		})
	})
}

// Pause stops every process of the sandbox.
func (r *Runtime) Pause(ctx context.Context, id string) error {
	return call(ctx, "pause", callTimeout, func(ctx context.Context) error { return r.client().Pause(ctx, id) })
}

// Resume undoes Pause.
func (r *Runtime) Resume(ctx context.Context, id string) error {
	return call(ctx, "resume", callTimeout, func(ctx context.Context) error { return r.client().Resume(ctx, id) })
}

// Delete ends what is left of a container, and runs its poststop hooks.
func (r *Runtime) Delete(ctx context.Context, id string) error {
	return call(ctx, "delete", callTimeout, func(ctx context.Context) error {
		return r.client().Delete(ctx, id, &runc.DeleteOpts{Force: true})
	})
}

package harness

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// DefaultTimeout bounds a command that sets no timeout of its own.
const DefaultTimeout = 2 * time.Minute

// A Command is a client, such as ctr or nerdctl, to run inside a daemon's
// namespaces. Output is collected unless Stdout or Stderr is set.
type Command struct {
	*exec.Cmd
	// Timeout is how long the command may run before it is killed.
	Timeout time.Duration

	daemon         *Daemon
	stdout, stderr Buffer
	timer          *time.Timer
	started        time.Time
}

// Command prepares a command, found on the daemon's PATH.
func (d *Daemon) Command(name string, args ...string) *Command {
	c := &Command{Timeout: DefaultTimeout, daemon: d}
	path, err := d.lookPath(name)
	c.Cmd = &exec.Cmd{
		Path: path, Err: err, Args: append([]string{name}, args...), Env: slices.Clone(d.env), Dir: d.Dir,
		Stdout: &c.stdout, Stderr: &c.stderr, WaitDelay: 10 * time.Second,
	}
	return c
}

func (d *Daemon) lookPath(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	for _, dir := range d.path {
		if _, err := exec.LookPath(d.Path(filepath.Join(dir, name))); err == nil {
			return filepath.Join(dir, name), nil
		}
		// It may be a link, which only resolves from one side.
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return name, fmt.Errorf("%s was not found: run `sudo make build tools`", name)
}

// Run runs a command to its end.
func (d *Daemon) Run(name string, args ...string) Result { return d.Command(name, args...).Run() }

// Ctr runs ctr.
func (d *Daemon) Ctr(args ...string) Result { return d.Run("ctr", args...) }

// Nerdctl runs nerdctl.
func (d *Daemon) Nerdctl(args ...string) Result { return d.Run("nerdctl", args...) }

// Start starts the command. Wait must follow, or the daemon cannot stop.
func (c *Command) Start() error {
	err := c.daemon.Do(func() error {
		c.started = time.Now()
		return c.Cmd.Start()
	})
	if err == nil {
		c.timer = time.AfterFunc(c.Timeout, func() { _ = c.Process.Kill() })
	}
	return err
}

// Printed returns the standard output so far.
func (c *Command) Printed() string { return c.stdout.String() }

// Wait waits for a started command.
func (c *Command) Wait() Result {
	err := c.Cmd.Wait()
	r := Result{Args: c.Args, Stdout: c.stdout.String(), Stderr: c.stderr.String(), Status: -1, Took: time.Since(c.started)}
	if !c.timer.Stop() {
		r.Err = fmt.Errorf("still running after %v", c.Timeout)
		return r
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		r.Err = err
		return r
	}
	r.Status = c.ProcessState.ExitCode()
	if status := c.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		r.Status = 128 + int(status.Signal())
	}
	return r
}

// Run starts the command and waits for it.
func (c *Command) Run() Result {
	if err := c.Start(); err != nil {
		return Result{Args: c.Args, Status: -1, Err: err}
	}
	return c.Wait()
}

// A Buffer can be read while a command writes to it.
type Buffer struct {
	mu   sync.Mutex // guards text
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

package sandbox

import (
	"cmp"
	"context"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// ErrDetached is the error of [Process.Wait] after [Process.Detach].
var ErrDetached = task.ErrDetached

// Process is a command from [Client.Spawn]. It is safe for concurrent use.
// Once it has ended, and Wait has returned, its other methods return [os.ErrProcessDone].
type Process struct {
	task *task.Process
	// The rest is set when done closes.
	done         chan struct{}
	result       Result
	deniedToJobs []string
	err          error
}

// Spawn starts a command in a sandbox from [Client.Start], and returns once it
// runs. If ctx ends, or this program dies, before the command does and before
// [Process.Detach], the command is killed with all that it started. A program that cannot be found or run is no error here:
// [Process.Wait] returns at once, with the status 127 or 126.
func (c *Client) Spawn(ctx context.Context, id string, cmd Command) (*Process, error) {
	if err := cmd.checkExec(); err != nil {
		return nil, err
	}
	if cmd.Shell {
		cmd = cmd.through(inside.Shell)
	}
	return c.spawn(ctx, id, cmd)
}

// spawn also runs our own helper.
func (c *Client) spawn(ctx context.Context, id string, cmd Command) (*Process, error) {
	cmd.Trace = cmp.Or(cmd.Trace, traceOf(ctx))
	if err := cmd.check(); err != nil {
		return nil, err
	}
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	output := newCapture(cmd)
	started, err := box.Exec(ctx, cmd.Args, cmd.environment(), cmd.Dir, output.stdio())
	if err != nil {
		return nil, err
	}
	p := &Process{task: started, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		end, err := cmd.await(ctx, started)
		p.result, p.err = newResult(id, output, end, err)
		p.deniedToJobs = end.DeniedToJobs
		p.result.SandboxRunning = end.ContainerEnd == nil && (err == nil && end.Reason == wire.Exited || c.tasks.IsRunning(ctx, id))
	}()
	return p, nil
}

func (cmd Command) await(ctx context.Context, started *task.Process) (task.End, error) {
	if cmd.Terminal {
		cmd.handOver(ctx, started)
	}
	return started.Wait()
}

// resultOf waits for what a spawn returned.
func resultOf(id string, p *Process, err error) (Result, error) {
	if err != nil {
		return newResult(id, nil, task.End{}, err)
	}
	return p.Wait()
}

// Wait returns when the command has ended and its output has been delivered.
// Its results are those of [Client.Run].
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// DeniedToJobs waits as Wait does, and names the syscalls that any job or session
// was denied while the command ran. There are none if the audit log is off.
func (p *Process) DeniedToJobs() []string {
	<-p.done
	return p.deniedToJobs
}

// Signal sends a signal to the command. Only SIGKILL also goes to all that it started.
func (p *Process) Signal(ctx context.Context, signal syscall.Signal) error {
	return p.task.Signal(ctx, signal)
}

// Resize sets the size of the command's terminal.
func (p *Process) Resize(ctx context.Context, columns, rows uint16) error {
	return p.task.Resize(ctx, specs.Box{Width: uint(columns), Height: uint(rows)})
}

// Detach lets the command outlive the context of its Spawn, the Client and this
// program. Its input ends, and its further output is dropped. Its Timeout still
// holds, and the sandbox is not idle while it runs.
func (p *Process) Detach(ctx context.Context) error {
	err := p.task.Detach(ctx)
	if err == nil {
		<-p.done
	}
	return err
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// serverJob is the ID of a sandbox's first background process.
const serverJob = "1"

var supervisor = guest{
	program: wire.Init, role: "the start of a server",
	needs: slices.Concat(firstProcess.needs, strings.Fields(`accept4 bind chdir connect epoll_create1 epoll_ctl
		epoll_pwait eventfd2 execve getsockopt listen pipe2 setsid socket wait4`)),
}

// Serve is [Client.Start] for a sandbox in which a command runs from the start,
// in the background. As for [Client.Run], empty Args mean the image's own. If the
// command cannot be started, no sandbox remains.
//
// The sandbox is not idle while the command runs, and stays after it has ended.
// The command has no input, no terminal and no timeout of its own, and
// [Client.Logs] has its output.
func (c *Client) Serve(ctx context.Context, options Options, cmd Command) (id string, err error) {
	if cmd.Stdin != nil || cmd.Stdout != nil || cmd.Stderr != nil || cmd.Terminal || cmd.Timeout != 0 {
		return "", fault.Refusef("read its output with Logs, and set the sandbox's timeout", "a server has no streams, terminal or timeout")
	}
	return c.start(ctx, options, supervisor, func(box *task.Container) (err error) {
		if cmd.Args, err = box.Command(cmd.Args, cmd.Entrypoint); err != nil {
			return err
		}
		if err := checkProgram(cmd.Args); err != nil {
			return err
		}
		return c.background(ctx, box.ID, cmd)
	})
}

// background has the first process start a command, and returns once that runs.
func (c *Client) background(ctx context.Context, id string, cmd Command) error {
	started := make(chan struct{})
	announce := sync.OnceFunc(func() { close(started) })
	cmd.Args, cmd.MaxOutput = slices.Concat([]string{wire.Init.Inside(), wire.InitSpawn}, cmd.Args), minMaxOutput
	cmd.Stdout = writerFunc(func(jobID []byte) (int, error) {
		announce()
		return len(jobID), nil
	})
	p, err := c.spawn(ctx, id, cmd)
	if err != nil {
		return err
	}
	select {
	case <-started:
	case <-p.done:
	}
	select {
	case <-started:
		if err := p.Detach(ctx); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		return nil
	default:
		result, err := p.Wait()
		return cmp.Or(err, fault.Refusef("try the command with 'bellglass run'", "cannot start the server: %s", result.complaint()))
	}
}

// Logs writes the last 1 MiB of a server's two streams to out. If it follows, it
// goes on until the server or ctx ends. A line in square brackets marks what was
// left out, and the server's end. The log lies in the sandbox, where the workload
// can forge it, and ends with the sandbox.
func (c *Client) Logs(ctx context.Context, id string, out io.Writer, follow bool) error {
	verb := "logs"
	if follow {
		verb = "follow"
	}
	p, err := c.spawn(ctx, id, Command{Args: []string{wire.Init.Inside(), verb, serverJob}, Stdout: out, MaxOutput: minMaxOutput})
	result, err := resultOf(id, p, err)
	if err == nil && result.ExitCode != 0 {
		return fault.Failf("only a command given to 'bellglass start' has a log", "cannot read the log of %s: %s", id, result.complaint())
	}
	return err
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

var supervisor = guest{
	program: wire.Init, role: "the start of a server",
	needs: slices.Concat(firstProcess.needs, strings.Fields(`accept4 bind chdir connect epoll_create1 epoll_ctl
		epoll_pwait eventfd2 execve getsockopt listen pipe2 prctl setsid socket wait4`)),
}

// Serve is [Client.Start] for a sandbox in which a command runs from the start,
// in the background. As for [Client.Run], empty Args mean the image's own. If the
// command cannot be started, no sandbox remains.
//
// The sandbox is not idle while the command runs, and stays after it has ended.
// The command has no input, no terminal and no timeout of its own, and
// [Client.Logs] has its output. It is the job "1".
func (c *Client) Serve(ctx context.Context, options Options, cmd Command) (id string, err error) {
	if err := cmd.checkBackground(); err != nil {
		return "", err
	}
	return c.start(ctx, options, supervisor, func(box *task.Container) (err error) {
		if cmd.Args, err = box.Command(cmd.Args, cmd.Entrypoint); err != nil {
			return err
		}
		if err := checkProgram(cmd.Args); err != nil {
			return err
		}
		return c.serve(ctx, box.ID, cmd)
	})
}

// serve has the first process start a command, and returns once that runs.
func (c *Client) serve(ctx context.Context, id string, cmd Command) error {
	started := make(chan struct{})
	announce := sync.OnceFunc(func() { close(started) })
	cmd = cmd.through(inside.Serve)
	cmd.MaxOutput = minMaxOutput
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

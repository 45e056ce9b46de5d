package sandbox

import (
	"cmp"
	"context"
	"path"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

const defaultIdleTimeout = 30 * time.Minute

// Start starts a sandbox for [Client.Exec], and returns its ID. The sandbox
// outlives ctx, the Client and this process. It runs nothing of the image's.
func (c *Client) Start(ctx context.Context, options Options) (id string, err error) {
	return c.start(ctx, options, firstProcess, func(*task.Container) error { return nil })
}

// start keeps the sandbox only if prepare, which is called once it runs, succeeds.
func (c *Client) start(ctx context.Context, options Options, first guest, prepare func(*task.Container) error) (id string, err error) {
	return c.keep(ctx, nil, options, first, prepare)
}

// keep is start from a draft, unless that is nil.
func (c *Client) keep(ctx context.Context, draft *snapshot.Snapshot, options Options, first guest, prepare func(*task.Container) error) (id string, err error) {
	box, err := c.boot(ctx, draft, options, first, (*task.Container).Launch)
	if err != nil {
		return "", err
	}
	if err := prepare(box); err != nil {
		defer c.tidyReview(ctx, box.ID, options)
		return "", cmp.Or(err, box.Remove(ctx))
	}
	box.Keep()
	return box.ID, nil
}

// Exec runs a command in a sandbox from [Client.Start]. Its results are those
// of [Client.Run].
//
// With a Timeout, every process that the command has started ends with it, unless
// KeepBackground is set. Without one they run on, as a server should.
func (c *Client) Exec(ctx context.Context, id string, cmd Command) (Result, error) {
	p, err := c.Spawn(ctx, id, cmd)
	if err == nil {
		return p.Wait()
	}
	result, err := resultOf(id, nil, err)
	result.SandboxRunning = c.tasks.IsRunning(ctx, id)
	return result, err
}

func checkProgram(args []string) error {
	switch {
	case len(args) == 0:
		return fault.Refusef("name a program", "there is no command to run")
	case path.Base(args[0]) == string(wire.Init):
		// It reads and writes any file, and is exempt from commands.allow.
		return fault.Refusef("use 'bellglass cp'", "%s is not a command", wire.Init)
	}
	return nil
}

// Remove kills a sandbox and deletes it, with its scratch. It touches no
// container but those of [Client.List], and refuses one with changes to review.
func (c *Client) Remove(ctx context.Context, id string) error {
	if c.HasReview(id) {
		return c.removeReviewed(ctx, id)
	}
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return err
	}
	return box.Remove(ctx)
}

package sandbox

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	containerd "github.com/containerd/containerd/v2/client"

	"github.com/bellglass/bellglass/internal/engine"
	"github.com/bellglass/bellglass/internal/fault"
)

const defaultIdleTimeout = 30 * time.Minute

// Start starts a sandbox for [Client.Exec], and returns its ID. The sandbox
// outlives ctx, the Client and this process. It runs nothing of the image's.
func (c *Client) Start(ctx context.Context, options Options) (id string, err error) {
	request, err := c.request(options, engine.Init)
	if err != nil {
		return "", err
	}
	if err := c.engine.RemoveEnded(ctx); err != nil {
		return "", err
	}
	idle := "BELLGLASS_IDLE_TIMEOUT=" + cmp.Or(options.IdleTimeout, defaultIdleTimeout).String()
	request.Kept, request.Env = true, slices.Concat(request.Env, []string{idle})
	request.Args = []string{engine.Init.Inside()}
	box, err := c.engine.Create(ctx, request)
	if err != nil {
		return "", err
	}
	if err := box.Launch(ctx); err != nil {
		return "", cmp.Or(err, box.Remove(ctx))
	}
	return box.ID, nil
}

// Exec runs a command in a sandbox from [Client.Start]. Its results are those
// of [Client.Run].
//
// With a Timeout, every process that the command has started ends with it.
// Without one they run on, as a server should.
func (c *Client) Exec(ctx context.Context, id string, cmd Command) (Result, error) {
	var err error
	switch {
	case len(cmd.Args) == 0:
		err = fault.Refusef("name a program", "there is no command to run")
	case path.Base(cmd.Args[0]) == string(engine.Init):
		// It reads and writes any file, and is exempt from commands.allow.
		err = fault.Refusef("use 'bellglass cp'", "%s is not a command", engine.Init)
	default:
		return c.exec(ctx, id, cmd)
	}
	return newResult(id, nil, engine.End{}, err)
}

func (c *Client) exec(ctx context.Context, id string, cmd Command) (Result, error) {
	if err := cmd.check(); err != nil {
		return newResult(id, nil, engine.End{}, err)
	}
	box, err := c.engine.Load(ctx, id)
	if err != nil {
		return newResult(id, nil, engine.End{}, err)
	}
	output := newCapture(cmd)
	end, err := box.Exec(ctx, cmd.Args, cmd.environment(), cmd.Dir, output.stdio())
	return newResult(id, output, end, err)
}

// Info describes a sandbox. As JSON it is what 'bellglass ps --json' lists.
type Info struct {
	ID      string    `json:"id"`
	Image   string    `json:"image"`
	Created time.Time `json:"created"`
	Running bool      `json:"running"`
}

// List returns the sandboxes from [Client.Start] and [Client.Run], oldest first.
// One that has ended stays in the list until [Client.Remove] or the next Start.
func (c *Client) List(ctx context.Context) ([]Info, error) {
	summaries, err := c.engine.List(ctx)
	all := make([]Info, len(summaries))
	for i, s := range summaries {
		all[i] = Info{ID: s.ID, Image: s.Image, Created: s.Created, Running: s.Status == containerd.Running}
	}
	return all, err
}

// Remove kills a sandbox and deletes it, with its scratch. It touches no
// container but those of [Client.List].
func (c *Client) Remove(ctx context.Context, id string) error {
	box, err := c.engine.Load(ctx, id)
	if err != nil {
		return err
	}
	return box.Remove(ctx)
}

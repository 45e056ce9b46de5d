package sandbox

import (
	"context"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// Deadline is an end of a sandbox that can be moved. The zero value is none.
type Deadline struct {
	// After counts from the call that sets it.
	After time.Duration
	// Freeze has the sandbox frozen then, as by [Client.Freeze], and not ended.
	Freeze bool
}

// SetDeadline replaces the deadline of a sandbox from [Client.Start]. The sandbox's
// shim keeps it, so it holds when the caller is gone. It never puts off the
// sandbox's Timeout or IdleTimeout, and any suspend cancels it, also one for idleness.
// A sandbox that has ended is [ErrRefused].
func (c *Client) SetDeadline(ctx context.Context, id string, deadline Deadline) error {
	if deadline.After < 0 {
		return fault.Refusef("leave it out to set none", "the deadline is below zero")
	}
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return err
	}
	return box.SetDeadline(ctx, wire.Deadline(deadline))
}

// Freeze stops every process of a sandbox until [Client.Thaw]. It keeps its memory
// and its open calls, and its timeouts go on.
func (c *Client) Freeze(ctx context.Context, id string) error { return c.setFrozen(ctx, id, true) }

// Thaw undoes [Client.Freeze]. A sandbox that runs already is no error.
func (c *Client) Thaw(ctx context.Context, id string) error { return c.setFrozen(ctx, id, false) }

func (c *Client) setFrozen(ctx context.Context, id string, frozen bool) error {
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return err
	}
	return box.SetFrozen(ctx, frozen)
}

// IsRunning is a quick look at one sandbox. It is false where it cannot tell.
func (c *Client) IsRunning(ctx context.Context, id string) bool { return c.tasks.IsRunning(ctx, id) }

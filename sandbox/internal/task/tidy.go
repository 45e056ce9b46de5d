package task

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/internal/wire"
)

// choreTimeout is how long a caller waits for the removal of what is not its own.
const choreTimeout = 10 * time.Second

// chores clean up after other calls, beside this client's own. Each first asks
// a shim for its state, and Close gives up on those that have had no answer. So
// nobody waits for another's frozen shim.
type chores struct {
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex // keeps a start from overlapping finish
	running sync.WaitGroup
}

func (c *chores) start(chore func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() == nil {
		c.running.Go(func() { chore(c.ctx) })
	}
}

func (c *chores) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop()
	awaitBriefly(&c.running)
}

func awaitBriefly(group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(choreTimeout):
	}
}

// sweepBeside is a sweep that nobody waits for.
func (c *Client) sweepBeside() {
	c.chores.start(func(ctx context.Context) { c.sweep(ctx, "") })
}

// sweep ends and removes what killed callers have left, in one container or, if
// only is empty, in all. What it cannot remove stays for the next time, and does
// not concern this caller.
func (c *Client) sweep(ctx context.Context, only string) {
	var removing sync.WaitGroup
	for abandoned, id := range c.abandonedClaims(only) {
		removing.Go(func() { abandoned.release(ignoreNotFound(c.removeAbandoned(ctx, id, abandoned.token))) })
	}
	awaitBriefly(&removing)
}

func (c *Client) removeAbandoned(ctx context.Context, id, token string) error {
	box, err := c.load(ctx, id)
	if err == nil {
		_, err = box.status(ctx)
	}
	switch {
	case err != nil:
		return err
	case box.labels[labelClaim] == token:
		return box.Remove(ctx)
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	task, err := box.api.Task(ctx, nil)
	if err != nil {
		return err
	}
	exec, err := task.LoadProcess(ctx, token, nil)
	if err != nil {
		return err
	}
	if err := exec.Kill(ctx, syscall.SIGKILL); err != nil && !errdefs.IsNotFound(err) {
		return err
	}
	// The shim deletes a detached exec, and does not wait for its dead reader.
	return exec.Resize(ctx, wire.DetachWidth, 0)
}

// RemoveEnded removes the kept sandboxes that have ended: the named one at once,
// and the rest by Close. Their scratch has gone with them, but each still has a
// shim, a snapshot and a name.
func (c *Client) RemoveEnded(ctx context.Context, name string) error {
	ctx = c.scope(ctx)
	all, err := c.containers(ctx, labelKind)
	for _, box := range all {
		switch {
		case box.labels[labelKind] != kindOf(true):
		case box.ID == name:
			box.removeIfEnded(ctx)
		case box.isClaimed(): // its caller may still ask about it, and sweep sees to a dead one's
		default:
			c.chores.start(box.removeIfEnded)
		}
	}
	return err
}

func (box *Container) removeIfEnded(ctx context.Context) {
	if box.hasEnded(ctx) {
		_ = box.Remove(ctx) // it stays in the list, where 'rm' tells why
	}
}

package sandbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// defaultRunTimeout keeps a command that nobody watches from running for ever.
const defaultRunTimeout = time.Hour

// Run runs a command in a new sandbox, and removes the sandbox. If neither the
// call nor the profile sets a timeout, a command with no Terminal gets an hour.
//
// A sandbox with no Name, Ports, Volumes or host folder holds nothing that the
// caller could want back, so Run does not wait for its removal. All its
// processes have ended, and its shim does the rest even if this program exits.
//
// The Result is always filled in. An error comes with it if the call was
// refused or bellglass could not see it through; a command that fails, times
// out or runs out of memory is no error. If ctx ends, the sandbox is killed and
// removed, and the error is ctx's.
func (c *Client) Run(ctx context.Context, options Options, cmd Command) (Result, error) {
	if cmd.Shell {
		return newResult("", nil, task.End{}, fault.Refusef("run sh -c", "only a sandbox from Start keeps a shell"))
	}
	var first guest
	if !cmd.Terminal {
		first.timeout = defaultRunTimeout
	}
	if options.From != "" {
		return c.runFrom(ctx, options, cmd, first.timeout)
	}
	request, err := c.request(options, first)
	if err = cmp.Or(err, cmd.check()); err != nil {
		return newResult("", nil, task.End{}, err)
	}
	request.Args, request.Entrypoint, request.Env = cmd.Args, cmd.Entrypoint, slices.Concat(request.Env, cmd.environment())
	request.Dir, request.Terminal, request.Trace = cmp.Or(cmd.Dir, request.Dir), cmd.Terminal, cmd.Trace
	box, err := c.createReviewed(ctx, request, options)
	if err != nil {
		return newResult("", nil, task.End{}, err)
	}
	defer c.tidyReview(ctx, box.ID, options)
	box.OfferRemoval(request)
	return runOnce(ctx, box, cmd, nil)
}

// runOnce runs a new container's command with cmd's streams, and removes the container.
func runOnce(ctx context.Context, box *task.Container, cmd Command, created func(pid uint32)) (Result, error) {
	var end task.End
	output := newCapture(cmd)
	started, err := box.Run(ctx, output.stdio(), created)
	if err == nil {
		end, err = cmd.await(ctx, started)
	}
	remove := box.Leave
	if err != nil {
		remove = box.Remove
	}
	_ = remove(ctx) // the result is true all the same, and the next call tries again
	return newResult(box.ID, output, end, err)
}

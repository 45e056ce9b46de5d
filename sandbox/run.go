package sandbox

import (
	"cmp"
	"context"
	"slices"

	"github.com/bellglass/bellglass/internal/engine"
)

// Run runs a command in a new sandbox, and removes the sandbox.
//
// The Result is always filled in. An error comes with it if the call was
// refused or bellglass could not see it through; a command that fails, times
// out or runs out of memory is no error. If ctx ends, the sandbox is killed and
// removed, and the error is ctx's.
func (c *Client) Run(ctx context.Context, options Options, cmd Command) (Result, error) {
	request, err := c.request(options, "")
	if err = cmp.Or(err, cmd.check()); err != nil {
		return newResult("", nil, engine.End{}, err)
	}
	request.Args, request.Env = cmd.Args, slices.Concat(request.Env, cmd.environment())
	request.Dir, request.Terminal, request.Trace = cmp.Or(cmd.Dir, request.Dir), cmd.Terminal, cmd.Trace
	box, err := c.engine.Create(ctx, request)
	if err != nil {
		return newResult("", nil, engine.End{}, err)
	}
	output := newCapture(cmd)
	end, err := box.Run(ctx, output.stdio(), nil)
	return newResult(box.ID, output, end, cmp.Or(err, box.Remove(ctx)))
}

package sandbox

import (
	"cmp"
	"context"
	"slices"

	"github.com/bellglass/bellglass/internal/wire"
)

// StartTied is [Client.Start] for a sandbox that must not outlive its caller. It
// ends when this program does, even by SIGKILL, and any client's next call then
// removes the rest. Otherwise remove must be called, once. Either way, a review
// with changes stays.
func (c *Client) StartTied(ctx context.Context, options Options) (id string, remove func() error, err error) {
	request, err := c.request(options, firstProcess)
	if err != nil {
		return "", nil, err
	}
	if err := c.tasks.RemoveEnded(ctx, options.Name); err != nil {
		return "", nil, err
	}
	idle := wire.EnvIdleTimeout + "=" + cmp.Or(options.IdleTimeout, defaultIdleTimeout).String()
	request.Kept, request.Env = true, slices.Concat(request.Env, []string{idle})
	request.Args = []string{wire.Init.Inside()}
	box, err := c.createReviewed(ctx, request, options)
	if err != nil {
		return "", nil, err
	}
	remove = func() error {
		defer c.tidyReview(ctx, box.ID, options)
		return box.Remove(ctx)
	}
	if err = box.LaunchTied(ctx); err != nil {
		return "", nil, cmp.Or(err, remove())
	}
	return box.ID, remove, nil
}

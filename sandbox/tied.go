package sandbox

import (
	"context"

	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// StartTied is [Client.Start] for a sandbox that must not outlive its caller. It
// ends when this program does, even by SIGKILL, and any client's next call then
// removes the rest. Otherwise remove must be called, once. Either way, a review
// with changes stays. Once it has been suspended, only that next call ends it.
func (c *Client) StartTied(ctx context.Context, options Options) (id string, remove func() error, err error) {
	box, err := c.boot(ctx, nil, options, firstProcess, (*task.Container).LaunchTied)
	if err != nil {
		return "", nil, err
	}
	return box.ID, func() error {
		defer c.tidyReview(ctx, box.ID, options)
		return box.Remove(ctx)
	}, nil
}

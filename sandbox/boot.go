package sandbox

import (
	"cmp"
	"context"
	"slices"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// launcher starts a new container's first process.
type launcher func(*task.Container, context.Context) error

// boot returns a running sandbox whose first process is our helper. It has the
// files of saved or, if that is nil, those of options.From, if any. Keep or
// Remove must follow.
func (c *Client) boot(ctx context.Context, saved *snapshot.Snapshot, options Options, first guest, launch launcher) (_ *task.Container, err error) {
	if saved == nil {
		if saved, err = c.openFrom(options); err != nil {
			return nil, err
		} else if saved != nil {
			defer saved.Close()
		}
	}
	request, err := c.bootRequest(ctx, saved, &options, first)
	if err != nil {
		return nil, err
	}
	hasProcesses := options.restoresProcesses(saved)
	if saved != nil && !hasProcesses {
		if err := saved.Verify(snapshot.Files); err != nil {
			return nil, err
		}
	}
	if request.Kept {
		if err := c.tasks.RemoveEnded(ctx, options.Name); err != nil {
			return nil, err
		}
	}
	box, err := c.createReviewed(ctx, request, options)
	if err != nil {
		return nil, err
	}
	if first.once != nil {
		box.OfferRemoval(request)
	}
	if saved != nil && request.Origin.Image.Digest != saved.Image.Digest {
		err = fault.Failf("try again", "the image %s has changed just now", request.Image)
	} else if err = launch(box, ctx); err == nil && saved != nil && !hasProcesses {
		err = c.restoreFiles(ctx, box, saved, request.Trace)
	}
	if err != nil {
		defer c.tidyReview(ctx, box.ID, options)
		return nil, cmp.Or(err, box.Remove(ctx))
	}
	return box, nil
}

// bootRequest also completes the options from saved, unless that is nil.
func (c *Client) bootRequest(ctx context.Context, saved *snapshot.Snapshot, options *Options, first guest) (request task.Request, err error) {
	if saved != nil {
		options.inherit(saved.Settings)
		if options.Image, err = c.tasks.NameImage(ctx, saved.Image); err != nil {
			return request, err
		}
	}
	origin, err := options.origin()
	if err = cmp.Or(err, options.OnIdle.check()); err != nil {
		return request, err
	}
	if request, err = c.request(*options, first); err != nil {
		return request, err
	}
	idle := wire.EnvIdleTimeout + "=" + cmp.Or(options.IdleTimeout, defaultIdleTimeout).String()
	request.Kept, request.Origin = first.once == nil, origin
	request.Keeping.SuspendsIdle = request.Kept && options.OnIdle == IdleSuspends
	request.Args, request.Env = []string{wire.Init.Inside()}, slices.Concat(request.Env, []string{idle})
	if saved != nil {
		// As volumes of the image, they are writable only if today's profile has layers.
		request.Readable = slices.Clone(saved.Layers)
	}
	if cmd := first.once; cmd != nil && options.restoresProcesses(saved) {
		request.Trace = cmd.Trace // the first process stays where it was
	} else if cmd != nil {
		request.Dir, request.Trace = cmp.Or(cmd.Dir, request.Dir), cmd.Trace
	}
	if options.restoresProcesses(saved) {
		err = askForProcesses(&request, saved)
	}
	return request, err
}

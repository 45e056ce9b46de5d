package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox/internal/review"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// dropIfSettled deletes the review of a sandbox that is gone, unless that would lose changes.
func (c *Client) dropIfSettled(ctx context.Context, id, hint string) error {
	return c.withReview(id, func(r *review.Review) error {
		if _, err := c.tasks.Load(ctx, id); err == nil {
			return task.NameIsTaken(id)
		}
		if err := checkIsSettled(ctx, r, hint); err != nil {
			return err
		}
		return r.Drop()
	})
}

func checkIsSettled(ctx context.Context, r *review.Review, hint string) error {
	if err := r.CheckIsWhole(); err != nil {
		return err
	}
	pending, err := r.IsPending(ctx)
	if pending {
		return fault.Refusef(hint, "%s has changes to %s that are not applied", r.Name, r.Folders[0].Path)
	}
	return err
}

// tidyReview drops a review in which nothing has happened.
func (c *Client) tidyReview(ctx context.Context, id string, o Options) {
	if !o.Review {
		return
	}
	// What takes longer to compare is most likely a change, and in doubt the review stays.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = c.withReview(id, func(r *review.Review) error {
		if _, err := c.tasks.Load(ctx, id); !errors.Is(err, ErrRefused) || r.HasHistory() || checkIsSettled(ctx, r, "") != nil {
			return nil
		}
		return r.Drop()
	})
}

// removeReviewed is Remove for a sandbox that has a review.
func (c *Client) removeReviewed(ctx context.Context, id string) error {
	hint := "see 'bellglass diff " + id + "' and apply them, keep them with --keep-review, or drop them with 'bellglass rm -f " + id + "'"
	return c.withReview(id, func(r *review.Review) error {
		if err := checkIsSettled(ctx, r, hint); err != nil {
			return err
		}
		removed, err := c.removeContainer(ctx, id)
		if err == nil && removed { // it may have written on meanwhile
			err = checkIsSettled(ctx, r, hint)
		}
		if err != nil {
			return err
		}
		return r.Drop()
	})
}

// removeContainer takes one that is not there for removed already.
func (c *Client) removeContainer(ctx context.Context, id string) (found bool, err error) {
	box, err := c.tasks.Load(ctx, id)
	if errors.Is(err, ErrRefused) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, box.Remove(ctx)
}

// ForceRemove is [Client.Remove], but also drops changes that are not applied.
func (c *Client) ForceRemove(ctx context.Context, id string) error {
	if !c.HasReview(id) {
		return c.Remove(ctx, id)
	}
	store, err := c.reviews()
	if err == nil {
		_, err = c.removeContainer(ctx, id)
	}
	if err != nil {
		return err
	}
	return store.Drop(id)
}

// RemoveKeepingReview is [Client.Remove], but leaves a review as it is.
func (c *Client) RemoveKeepingReview(ctx context.Context, id string) error {
	if !c.HasReview(id) {
		return c.Remove(ctx, id)
	}
	_, err := c.removeContainer(ctx, id)
	return err
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/review"
	"github.com/bellglass/bellglass/sandbox/internal/task"
	"github.com/bellglass/bellglass/sandbox/internal/volumes"
)

const defaultReviewSize = 4 << 30

func (c *Client) reviews() (review.Store, error) {
	dir, err := volumes.DataDir(path.Join(review.Layout, c.tasks.Namespace), os.Geteuid() == 0 && !c.tasks.Rootless)
	return review.Store(dir), err
}

// HasReview reports whether a sandbox has a review, which [Client.Run] leaves only if there are changes.
func (c *Client) HasReview(id string) bool {
	store, err := c.reviews()
	return err == nil && task.CheckName("name", id) == nil && store.Has(id)
}

// withReview holds a sandbox's review while use runs.
func (c *Client) withReview(id string, use func(*review.Review) error) error {
	store, err := c.reviews()
	if err = cmp.Or(task.CheckName("name", id), err); err != nil {
		return err
	}
	r, err := store.Open(id)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Refusef("see 'bellglass ps'; only a sandbox that was started with --review has one", "there is no review %q", id)
	} else if err != nil {
		return err
	}
	return cmp.Or(use(r), r.Close())
}

// planReview names the sandbox, and has the shim put an overlay on the
// workspace, and on the repository of which it is a worktree.
func (c *Client) planReview(r *task.Request, changes *profiles.Overrides, o Options) error {
	switch {
	case !o.Review && (o.Resume || o.ReviewSize != 0):
		return fault.Refusef("add --review", "there is no review to resume or to size")
	case !o.Review:
		return nil
	case o.Workspace == "":
		return fault.Refusef("add --workspace DIR", "there is no workspace to review")
	case o.Resume && o.Name == "":
		return fault.Refusef("add --name, as 'bellglass ps' lists it", "there is no telling which review to resume")
	case o.ReviewSize != 0 && o.ReviewSize < int64(profiles.MinReviewSize):
		return fault.Refusef("allow at least 1MiB, and give a unit, as in 10g", "%d bytes are too few for a review", o.ReviewSize)
	}
	r.Name = cmp.Or(r.Name, task.NewName())
	store, err := c.reviews()
	if err = cmp.Or(task.CheckName("name", r.Name), err); err != nil {
		return err
	}
	changes.Review.Size = units.Size(cmp.Or(o.ReviewSize, defaultReviewSize))
	for i, m := range r.Mounts[:r.Reviewed] {
		changes.Review.Folders = append(changes.Review.Folders, profiles.ReviewedFolder{Target: m.Destination, Store: store.Overlay(r.Name, i)})
		if _, holds := below(m.Source, string(store)); holds {
			return fault.Refusef("review a folder beside it", "%s holds %s, where reviews are kept", m.Source, store)
		}
		for _, other := range r.Mounts[r.Reviewed:] {
			_, isPart := below(m.Source, other.Source)
			_, isWhole := below(other.Source, m.Source)
			if _, isInPlace := below(m.Destination, other.Destination); other.Type == "bind" && other.Options[1] == "rw" && (isWhole || isPart && !isInPlace) {
				return fault.Refusef("mount it read-only", "through the mount at %s, the sandbox would write to %s without review", other.Destination, m.Source)
			}
		}
	}
	return nil
}

// below returns the path from dir to place, if that is dir or lies in it.
func below(dir, place string) (string, bool) {
	rest, found := strings.CutPrefix(path.Clean(place)+"/", strings.TrimSuffix(dir, "/")+"/")
	return path.Clean(rest), found
}

// createReviewed makes a container, and first its review. No name ever has the changes of two sandboxes, unless asked.
func (c *Client) createReviewed(ctx context.Context, r task.Request, o Options) (*task.Container, error) {
	if !o.Review && !c.HasReview(r.Name) {
		return c.create(ctx, r, o.Volumes)
	}
	if c.HasReview(r.Name) && !r.Kept { // a start has done so already
		if err := c.tasks.RemoveEnded(ctx, r.Name); err != nil {
			return nil, err
		}
	}
	if c.HasReview(r.Name) && !o.Resume {
		hint := "see 'bellglass diff " + r.Name + "', and apply or discard them; or go on with --review --resume; or pick another name"
		if err := c.dropIfSettled(ctx, r.Name, hint); err != nil {
			return nil, err
		}
	}
	if !o.Review {
		return c.create(ctx, r, o.Volumes)
	}
	held, isNew, err := c.holdReview(r, o)
	if err != nil {
		return nil, err
	}
	// Held until the container is there to show that the review is in use.
	box, err := c.create(ctx, r, o.Volumes)
	if err != nil && isNew {
		_ = held.Drop() // it is empty, and the next start of that name tries again
	}
	// It waits for the disk, which the sandbox's boot need not. A disk that fails tells the sandbox so too.
	c.tasks.Beside(func() { _ = held.Close() })
	return box, err
}

func (c *Client) holdReview(r task.Request, o Options) (held *review.Review, isNew bool, err error) {
	store, err := c.reviews()
	if err != nil {
		return nil, false, err
	}
	record := review.Record{Name: r.Name, Image: r.Image, Size: cmp.Or(o.ReviewSize, defaultReviewSize)}
	for _, m := range r.Mounts[:r.Reviewed] {
		folder := review.Folder{Path: review.Path(m.Source)}
		for _, other := range r.Mounts[r.Reviewed:] {
			if place, isInside := below(m.Destination, other.Destination); isInside {
				folder.Covered = append(folder.Covered, review.Path(place))
			}
		}
		record.Folders = append(record.Folders, folder)
	}
	if o.Resume && store.Has(r.Name) {
		if held, err = store.Open(r.Name); err != nil {
			return nil, false, err
		}
		if err := held.Resume(record); err != nil {
			return nil, false, errors.Join(err, held.Close())
		}
		return held, false, nil
	}
	if held, err = store.Create(record); errors.Is(err, fs.ErrExist) {
		err = task.NameIsTaken(r.Name)
	}
	return held, true, err
}

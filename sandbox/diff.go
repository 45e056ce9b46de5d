package sandbox

import (
	"context"
	"io"
	"path"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox/internal/review"
)

// ErrConflict is matched by the error of an apply or an undo that would overwrite
// what the user has changed. It is a kind of [ErrRefused].
var ErrConflict = review.ErrConflict

// DiffOptions shape a [Client.Diff].
type DiffOptions struct {
	// Paths, relative to the workspace, limit it to those files and folders.
	Paths []string
	// Patch, if not nil, gets a patch that 'git apply' takes. It holds the workload's bytes as they are.
	Patch io.Writer
	// NoBinary only names binary files in that patch, for a reader.
	NoBinary bool
	// Remember says that a person will read this diff. [Client.Apply] then
	// refuses any of its paths that the sandbox has changed since.
	Remember bool
}

// Diff compares a reviewed workspace, as it is now, with what the sandbox has made
// of it. For a running sandbox without a review, it compares the working folder
// with the image. Either takes time for the changes, and not for the rest.
func (c *Client) Diff(ctx context.Context, id string, options DiffOptions) (Changes, error) {
	var report review.Report
	asked := review.DiffOptions(options)
	if c.HasReview(id) {
		err := c.withReview(id, func(r *review.Review) (err error) {
			if asked.Paths, err = relativeTo(string(r.Folders[0].Path), options.Paths); err == nil {
				report, err = r.Diff(ctx, asked)
			}
			return err
		})
		return changesOf(report), err
	}
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return changesOf(report), err
	}
	layer, root, err := box.WorkingFolder(ctx)
	if err == nil {
		asked.Paths, err = relativeTo(path.Join(layer.Path, layer.Dir), options.Paths)
	}
	if err == nil {
		report, err = review.DiffLayer(ctx, layer, root, asked)
	}
	return changesOf(report), err
}

// ApplyOptions shape a [Client.Apply].
type ApplyOptions struct {
	// Paths are as in [DiffOptions].
	Paths []string
	// Expect, if not empty, is the Digest of a diff of the same Paths. Other changes are then refused.
	Expect string
}

// Apply writes a review's changes to the workspace, as its owner, and returns
// them. It writes all or nothing, follows no link, and may be called while the
// sandbox runs. With [ErrConflict], it returns the Conflicts.
//
// After an apply that was killed halfway, it finishes that one and does no more.
func (c *Client) Apply(ctx context.Context, id string, options ApplyOptions) (Changes, error) {
	var report review.Report
	err := c.withReview(id, func(r *review.Review) (err error) {
		if options.Paths, err = relativeTo(string(r.Folders[0].Path), options.Paths); err == nil {
			report, err = r.Apply(ctx, review.ApplyOptions(options))
		}
		return err
	})
	return changesOf(report), err
}

// Undo takes back the last apply, whole or interrupted, and returns what it has
// changed. The sandbox's changes can then be applied again. Its errors are Apply's.
func (c *Client) Undo(ctx context.Context, id string) (Changes, error) {
	var report review.Report
	err := c.withReview(id, func(r *review.Review) (err error) {
		report, err = r.Undo(ctx)
		return err
	})
	return changesOf(report), err
}

// Discard drops a review's changes in some paths, which the sandbox goes on seeing.
// With no paths it drops the whole review, and removes the sandbox.
func (c *Client) Discard(ctx context.Context, id string, paths ...string) error {
	return c.withReview(id, func(r *review.Review) (err error) {
		if len(paths) > 0 {
			if paths, err = relativeTo(string(r.Folders[0].Path), paths); err != nil {
				return err
			}
			return r.Discard(ctx, paths)
		}
		if err := r.CheckIsWhole(); err != nil {
			return err
		}
		if _, err := c.removeContainer(ctx, id); err != nil {
			return err
		}
		return r.Drop()
	})
}

// relativeTo also takes whole paths in the folder.
func relativeTo(folder string, paths []string) (relative []string, err error) {
	for _, given := range paths {
		name := path.Clean(given)
		if rest, isInside := below(folder, name); isInside {
			name = rest
		}
		if given == "" || !filepath.IsLocal(name) {
			return nil, fault.Refusef("name it from the top of "+folder, "%s is not in the folder", fault.Quote(given))
		}
		relative = append(relative, name)
	}
	return relative, nil
}

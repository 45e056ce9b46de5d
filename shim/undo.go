package shim

import (
	"errors"
	"slices"
)

// undo holds the way back from each step taken so far. A step arms its own as
// soon as it has made something, so a failed create and a delete are the same.
// Its owner keeps calls apart.
type undo struct{ steps []func() error }

func (u *undo) arm(step func() error) { u.steps = append(u.steps, step) }

// armSure is arm for a step that cannot fail.
func (u *undo) armSure(step func()) {
	u.arm(func() error {
		step()
		return nil
	})
}

// run undoes the newest step first. Those that fail stay armed for the next run.
func (u *undo) run() (err error) {
	for i := len(u.steps) - 1; i >= 0; i-- {
		if failed := u.steps[i](); failed != nil {
			err = errors.Join(err, failed)
		} else {
			u.steps = slices.Delete(u.steps, i, i+1)
		}
	}
	return err
}

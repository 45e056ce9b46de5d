package shim

import (
	"context"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
)

// observe gets ready to learn what happens inside. Even with no audit log, the
// shim must know which call each process belongs to.
func (c *container) observe(context.Context) (err error) {
	box := c.sandbox
	if box.crashLog, err = runsc.NewMemoryFile(); err != nil {
		return err
	}
	box.undo.arm(box.crashLog.Close)
	syscalls := c.trail != nil && box.profile.Audit.Syscalls != profiles.RecordNone
	if box.watcher, err = trace.Watch(box.runtime.Dir, box.origin, syscalls, c.trail.secrets(), withGrounds(box.profile.Syscalls, c.trail.write)); err != nil {
		return err
	}
	box.undo.armSure(box.watcher.Close)
	return nil
}

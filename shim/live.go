package shim

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/claims"
	"github.com/bellglass/bellglass/shim/internal/guard"
	"github.com/bellglass/bellglass/spec"
)

// sandboxLive upholds [spec.Live] for all the containers of a sandbox.
type sandboxLive struct {
	// name and watch are the first container's.
	name   string
	watch  spec.Watch
	claims claims.Holder
	guard  guard.Guard
}

// claimMounts makes the sandbox the one writer of the container's live mounts.
func (c *container) claimMounts(context.Context) error {
	box, live := &c.sandbox.live, c.hardened.Live
	if c.isRoot() {
		box.name, box.watch = c.hardened.Subject(), live.Watch
		c.undo.armSure(box.claims.End)
	} else if live.Watch > box.watch {
		return c.hardened.Refusal(wire.RuleHostMount, "the pod's sandbox started before its volumes were there, and cannot guard them", "delete the pod, and create it again")
	}
	err := box.claims.Take(box.name, live.Claims)
	if clash, ok := errors.AsType[*claims.Clash](err); ok {
		clash.Asked, clash.At = c.hardened.NameOf(clash.Asked), c.hardened.NameOf(clash.At)
		return c.hardened.Refusal(wire.RuleHostMount, clash.Error(),
			"end that one first, or mount it read-only; if nothing there relies on locks, give both --shared, or the annotation "+wire.AnnotationShared+"=true")
	} else if err != nil {
		return fault.Failf("end any program that has locked it, or mount it read-only", "cannot become the one writer of a mount: %w", err)
	}
	box.guard.Add(c.id, live)
	c.undo.armSure(func() { box.guard.Remove(c.id) })
	if live.EmptyDir == "" {
		return nil
	}
	return cmp.Or(os.Mkdir(live.EmptyDir, 0o755), os.Chmod(live.EmptyDir, 0o755))
}

// withMounts makes a runsc call where the container's mounts stand, and the one
// that starts gVisor under the guard.
func (c *container) withMounts(call func() error) error {
	box := &c.sandbox.live
	if !c.isRoot() || box.watch == spec.WatchNothing {
		return c.binds.While(call)
	}
	done := make(chan error, 1)
	go func() { done <- c.binds.While(func() error { return box.guard.Boot(box.watch, call) }) }()
	return <-done
}

package shim

import (
	"context"
	"os"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/spec"
)

var lostVolumes = wire.Outcome{Reason: wire.SandboxFailed, Detail: "gVisor's file server for the pod's emptyDirs crashed or was ended from outside"}

// shareVolumes runs a pod's keeper, once the pause container has started. All
// that it leaves goes with the sandbox.
func (c *container) shareVolumes(ctx context.Context) error {
	keeper, box := c.hardened.Keeper, c.sandbox
	if keeper == nil {
		return nil
	}
	// Like the pause container, whose program it runs, it is not the policy server's to judge.
	origin, args := c.init.origin, keeper.Spec.Process.Args
	origin.Container = keeper.ID
	if reasons := c.trail.announce(audit.Record{
		Event: audit.Create, Origin: origin, Args: args,
		Profile: box.profile.Name, Digest: box.profile.Digest(), Syscalls: string(box.profile.Audit.Syscalls),
	}); reasons != nil {
		return c.hardened.Refuse(reasons)
	}
	call := box.watcher.Container(origin, args)
	end := audit.Record{Event: audit.Exit, Origin: origin, Status: new(wire.StatusNotStarted), Reason: wire.NotStarted}
	gofer, err := c.startKeeper(ctx, keeper)
	if err == nil {
		end.Status, end.Reason = new(wire.StatusKilled), wire.Killed
		err = box.runtime.End(ctx, box.id, keeper.ID)
	}
	box.watcher.Settle(call)
	if c.trail.write(end); err != nil {
		return because("cannot share the pod's emptyDirs", err)
	}
	go func() {
		if (<-gofer.Exited).Code() != 0 && !box.endsSoon() {
			box.killBecause(lostVolumes)
		}
	}()
	return nil
}

func (c *container) startKeeper(ctx context.Context, keeper *spec.Keeper) (gofer *reaper.Child, err error) {
	box := c.sandbox
	volumes, err := mounts.PinEmptyDirs(keeper.Binds)
	if err != nil {
		return nil, err
	}
	defer volumes.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = null.Close() }()
	streams := runsc.Stdio{null, null, null}
	if err := os.Mkdir(keeper.Bundle, 0o700); err != nil {
		return nil, err
	}
	if err := writeSpec(keeper.Bundle, keeper.Spec); err != nil {
		return nil, err
	}
	if _, err := box.runtime.Create(ctx, keeper.ID, runsc.CreateOptions{Bundle: keeper.Bundle, Stdio: streams, Crash: box.crashLog}); err != nil {
		return nil, err
	}
	if err := box.runtime.ForgetHints(box.id, keeper.ID); err != nil {
		return nil, err
	}
	return reaper.Adopt(func() (int, error) {
		if err := volumes.While(func() error { return box.runtime.Start(ctx, keeper.ID, streams) }); err != nil {
			return 0, err
		}
		return box.runtime.GoferPid(box.id, keeper.ID)
	})
}

package shim

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	runc "github.com/containerd/go-runc"
	"github.com/containerd/log"

	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/spec"
)

// boot makes all that the approved spec refers to, and has runsc create the
// container. Each step arms its own undo.
func (c *container) boot(ctx context.Context) error {
	steps := []func(context.Context) error{c.joinPod, c.admitUser, c.claimMounts, c.pinMounts, c.keepLayers, c.writeFiles, c.openStreams, c.enrol, c.answerEarly, c.launch}
	if c.isRoot() {
		// The gateway starts while runsc does.
		steps = slices.Concat([]func(context.Context) error{c.observe, c.confine, c.prepareForDocker, c.startGateway, c.publishPorts}, steps)
		steps = append(steps, c.openPorts, c.awaitGateway, c.guardMemory, c.guardReview, c.showToDocker)
	}
	// First, so that no step can change what was approved.
	if err := writeSpec(c.bundle, c.hardened.Spec); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *container) admitUser(context.Context) error {
	if c.hardened.Role == spec.Pause {
		return nil
	}
	return c.sandbox.admit(c.hardened.Spec.Process.User.UID)
}

func (c *container) pinMounts(context.Context) (err error) {
	for _, dir := range c.hardened.EmptyDirs {
		if err := mounts.BoundEmptyDir(dir); err != nil {
			return err
		}
	}
	if c.binds, err = mounts.Pin(c.hardened, c.bundle, c.rootMounts); err != nil {
		return err
	}
	c.undo.armSure(c.binds.Close)
	return nil
}

func (c *container) openStreams(ctx context.Context) error {
	streams, err := stdio.Open(ctx, c.id, c.init.endpoints)
	if err != nil {
		return err
	}
	c.init.update(func(s *processState) { s.streams = streams })
	c.undo.armSure(c.closeStreams)
	return nil
}

// launch has runsc create the container. The record is saved before, for a
// cleanup after the shim's death, and again once the pid is known.
func (c *container) launch(ctx context.Context) error {
	box := c.sandbox
	if c.isRoot() {
		box.runtime.CachesMounts = c.hardened.CachesMounts
		c.record.Runsc = &recordedRunsc{Path: box.runtime.Path, Platform: box.runtime.Platform}
	}
	if c.trail != nil {
		c.record.Audit = &recordedAudit{c.trail.log.Path(), c.trail.limits, c.init.origin}
	}
	if err := c.record.save(); err != nil {
		return err
	}
	err := c.withTerminal(func(console *runc.Socket) error { return c.createInRunsc(ctx, console) })
	// An old runsc fails in obscure ways, so its age is the error to report.
	if err := cmp.Or(box.checkRunsc(), err); err != nil {
		return err
	}
	c.init.update(func(s *processState) { s.pid = cmp.Or(s.pid, box.process.Pid) }) // Docker has the decoy's
	if c.record.Pid = box.process.Pid; c.isRoot() {
		c.record.StartTime = startTime(box.process.Pid)
	}
	return c.record.save()
}

// createInRunsc hands over the mounts and streams of a sandbox's first
// container. runsc takes those of the others at their start.
func (c *container) createInRunsc(ctx context.Context, console *runc.Socket) error {
	box := c.sandbox
	options := runsc.CreateOptions{
		Bundle: c.bundle, Stdio: c.init.state().streams.Child(), Console: console, Crash: box.crashLog, Memory: c.hardened.Limits.Memory,
	}
	// Even a create that fails may leave state, and have run hooks.
	c.undo.armSure(c.deleteInRunsc)
	if !c.isRoot() {
		_, err := box.runtime.Create(ctx, c.id, options)
		return err
	}
	// Only a kept sandbox's: a program that handles no signal could not be stopped but by SIGKILL.
	options.ShieldsFirst = c.hardened.IdleTimeout > 0
	options.TraceSession, options.DebugLog = trace.Session, box.watcher.DebugLog()
	options.StartsAlone = !box.isPod
	if err := c.withGofer(func() (err error) {
		box.process, err = reaper.Adopt(func() (int, error) { return box.runtime.Create(ctx, c.id, options) })
		return err
	}); err != nil {
		return err
	}
	box.undo.armSure(box.process.Kill)
	// In a pod, kubelet decides whom the kernel spares.
	if box.cgroup != nil && !box.isPod {
		box.cgroup.DropOOMProtection()
	}
	return nil
}

// deleteInRunsc logs its failure: what runsc does not remove goes with the
// sandbox and the work folder.
func (c *container) deleteInRunsc() {
	box := c.sandbox
	// The common case is spared a process. Once a sandbox has ended, all that a
	// delete adds is to run the hooks, and to end a gofer that no cgroup holds.
	needed := c.hardened.Spec.Hooks != nil || c.isRoot() && box.cgroup == nil || !c.isRoot() && box.isAlive()
	if !needed {
		return
	}
	if err := box.runtime.Delete(context.Background(), c.id); err != nil {
		log.L.WithError(err).Warn("runsc could not delete the container")
		if !c.isRoot() {
			_ = box.killIfStuck(err) // logged above
		}
	}
}

// withTerminal gives create a socket on which to send the terminal, if the
// container has one, and connects that.
func (c *container) withTerminal(create func(*runc.Socket) error) error {
	if !c.init.endpoints.Terminal {
		return create(nil)
	}
	console, err := runc.NewTempConsoleSocket()
	if err != nil {
		return err
	}
	defer func() { _ = console.Close() }()
	if err := create(console); err != nil {
		return err
	}
	master, err := console.ReceiveMaster()
	if err != nil {
		return fmt.Errorf("receive the terminal: %w", err)
	}
	streams := c.init.state().streams
	if err := streams.AttachTerminal(master); err != nil {
		return err
	}
	if size := c.hardened.Spec.Process.ConsoleSize; size != nil {
		return streams.Resize(uint16(size.Width), uint16(size.Height))
	}
	return nil
}

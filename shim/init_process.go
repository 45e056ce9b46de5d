package shim

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
)

// waitAttempts is how often `runsc wait` may fail on a live sandbox.
const waitAttempts = 10

// initProcess is a container's first process. The container ends with it.
type initProcess struct {
	*process

	removing sync.Mutex // held by a delete, and guards removed
	removed  bool
}

func (p *initProcess) launch(ctx context.Context) error {
	c := p.container
	call := c.sandbox.watcher.Container(p.origin, c.hardened.Spec.Process.Args)
	state := p.update(func(s *processState) { s.call = call })
	start := func() error { return c.sandbox.runtime.Start(ctx, c.id, state.streams.Child()) }
	if c.isRoot() {
		defer c.sandbox.live.guard.Started()
		if !c.sandbox.isPod {
			start = func() error { return c.sandbox.runtime.StartAlone(ctx, c.id, state.streams.Child()) }
		}
		if err := c.startOrRestore(ctx, start); err != nil {
			return err
		}
		return c.shareVolumes(ctx)
	}
	if err := c.withGofer(start); err != nil {
		return err
	}
	go c.watchMember()
	return nil
}

func (p *initProcess) started(pid uint32) {
	c := p.container
	c.countStart()
	if c.hardened.IdleTimeout > 0 {
		c.resumeTimeout()
		go c.endWhenIdle()
	}
	c.events.publish(runtime.TaskStartEventTopic, &events.TaskStart{ContainerID: c.id, Pid: pid})
}

func (p *initProcess) deliver(ctx context.Context, signal unix.Signal, all bool) error {
	box := p.container.sandbox
	err := box.runtime.Signal(ctx, p.id, signal, all)
	if signal == unix.SIGKILL {
		// kubelet cannot remove a pod until each of its containers has ended.
		return box.killIfStuck(err)
	}
	return err
}

func (p *initProcess) conclude(status int, at time.Time) wire.Outcome {
	c := p.container
	p.update(func(s *processState) { s.exitStatus = status })
	close(c.ended)
	awaitAll(execGrace, c.runningExecs()...)
	c.keepForDocker()
	c.record.Exit = &recordedResult{Status: status, At: at}
	if err := errors.Join(c.binds.Flush(), c.record.save()); err != nil {
		log.L.WithError(err).Warn("cannot record the container's exit")
	}
	end := p.outcome(status)
	c.end.Store(endingOf(end, status))
	if c.sandbox.isPod && end.Reason == wire.OutOfMemory {
		c.events.publish(runtime.TaskOOMEventTopic, &events.TaskOOM{ContainerID: c.id})
	}
	if !c.isRoot() {
		// containerd waits for the output to end before it reports the exit.
		p.state().streams.Seal()
	}
	return end
}

func (p *initProcess) remove(end *task.DeleteResponse) error {
	p.removing.Lock()
	defer p.removing.Unlock()
	if p.removed {
		return nil
	}
	if err := p.container.release(); err != nil {
		return err
	}
	p.removed = true
	p.container.events.publish(runtime.TaskDeleteEventTopic, &events.TaskDelete{
		ContainerID: p.id, Pid: end.Pid, ExitStatus: end.ExitStatus, ExitedAt: end.ExitedAt,
	})
	return nil
}

// watchSandbox stops the container when its sandbox ends.
func (c *container) watchSandbox() {
	box := c.sandbox
	if c.isRoot() {
		box.watch()
		c.binds.HideWorkingFolder()
		c.init.finish(box.status)
		return
	}
	select {
	case <-box.alive.Done():
		c.init.abandon(wire.StatusKilled) // watchMember sees to a running one
	case <-c.init.exited:
	}
}

// watchMember waits for a pod's container, which has no host process to reap.
func (c *container) watchMember() {
	box := c.sandbox
	for attempt := 1; ; attempt++ {
		status, err := box.runtime.Wait(box.alive, c.id)
		if err == nil {
			c.killOrphans()
			c.init.finish(status)
			return
		}
		if box.endsSoon() {
			c.init.finish(wire.StatusKilled)
			return
		}
		if attempt == waitAttempts {
			log.L.WithError(err).Error("lost track of a container; ending the whole sandbox")
			box.killBecause(unresponsive)
		}
	}
}

// killOrphans ends what a container has left in the PID namespace of its pod.
// A namespace of its own would have ended with it.
func (c *container) killOrphans() {
	box := c.sandbox
	if slices.ContainsFunc(c.hardened.Spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.PIDNamespace }) {
		return
	}
	if err := box.runtime.Signal(box.alive, c.id, unix.SIGKILL, true); err != nil {
		log.L.WithError(err).Debug("the container's other processes are left to its delete")
	}
}

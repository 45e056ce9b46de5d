package shim

import (
	"context"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/wire"
)

// maxDeferred bounds the signals that wait for a paused sandbox.
const maxDeferred = 64

// Kill signals a process.
func (s *service) Kill(ctx context.Context, r *task.KillRequest) (*emptypb.Empty, error) {
	c, p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	signal := unix.Signal(r.Signal)
	switch state := p.state(); {
	case state.stopped():
		return nil, errFinished
	case signal == unix.SIGKILL:
		err = c.kill(context.WithoutCancel(ctx), p)
	case state.created() && !ends(signal):
	case state.created() && c.abandonUnstarted(p, signal):
	default:
		err = c.signal(ctx, p, signal, r.All)
	}
	// runsc fails on a process that has just ended.
	if err != nil && awaitAll(execGrace/4, p) {
		return nil, errFinished
	}
	return empty, err
}

// ends reports whether a signal is one by which clients stop a process.
func ends(signal unix.Signal) bool {
	return signal == unix.SIGTERM || signal == unix.SIGINT || signal == unix.SIGHUP || signal == unix.SIGQUIT
}

// abandonUnstarted lets a start that is under way finish first, so that the
// program gets the signal if it runs.
func (c *container) abandonUnstarted(p *process, signal unix.Signal) bool {
	p.transition.Lock()
	created := p.state().created()
	p.transition.Unlock()
	return created && c.abandon(p, 128+int(signal))
}

// kill ends a process for certain; for a container, all of its processes.
func (c *container) kill(ctx context.Context, p *process) error {
	state := p.update(func(s *processState) { s.killed = true })
	if (state.created() || p == c.init && c.isRoot()) && c.abandon(p, wire.StatusKilled) {
		return nil
	}
	err := c.signal(ctx, p, unix.SIGKILL, true)
	if p == c.init {
		// kubelet cannot remove a pod until each of its containers has ended.
		return c.sandbox.killIfStuck(err)
	}
	return err
}

func (c *container) signal(ctx context.Context, p *process, signal unix.Signal, all bool) error {
	box := c.sandbox
	send := func(ctx context.Context) error {
		switch state := p.state(); {
		case !state.running():
			return nil
		case p != c.init:
			return box.runtime.SignalProcess(ctx, c.id, state.guestPid, signal)
		}
		return box.runtime.Signal(ctx, c.id, signal, all)
	}
	box.pausing.RLock()
	defer box.pausing.RUnlock()
	if !box.paused.Load() {
		return send(ctx)
	}
	select {
	case box.deferred <- send:
		return nil
	default:
		return wrongState("too many signals wait for the paused container %q; resume it", c.id)
	}
}

// Pause stops every process of a container that is alone in its sandbox.
func (s *service) Pause(ctx context.Context, r *task.PauseRequest) (*emptypb.Empty, error) {
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	box := c.sandbox
	box.pausing.Lock()
	defer box.pausing.Unlock()
	switch {
	case box.isPod:
		return nil, wrongState("a pod's containers share one sandbox, and cannot be paused")
	case !c.init.state().running() || box.paused.Load():
		return nil, wrongState("container %q is not running", c.id)
	}
	if err := box.runtime.Pause(context.WithoutCancel(ctx), c.id); err != nil {
		return nil, err
	}
	box.paused.Store(true)
	c.events.publish(runtime.TaskPausedEventTopic, &events.TaskPaused{ContainerID: c.id})
	return empty, nil
}

// Resume undoes Pause, and delivers the signals that came meanwhile.
func (s *service) Resume(ctx context.Context, r *task.ResumeRequest) (*emptypb.Empty, error) {
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	box := c.sandbox
	box.pausing.Lock()
	defer box.pausing.Unlock()
	if !box.paused.Load() {
		return nil, wrongState("container %q is not paused", c.id)
	}
	// Clients resume after a kill, since under runc it takes effect only then.
	if box.killed.Load() {
		return empty, nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := box.runtime.Resume(ctx, c.id); err != nil {
		return nil, err
	}
	box.paused.Store(false)
	c.events.publish(runtime.TaskResumedEventTopic, &events.TaskResumed{ContainerID: c.id})
	for len(box.deferred) > 0 {
		if err := (<-box.deferred)(ctx); err != nil {
			log.G(ctx).WithError(err).Debug("a deferred signal found no process")
		}
	}
	return empty, nil
}

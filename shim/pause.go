package shim

import (
	"context"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"
	"google.golang.org/protobuf/types/known/emptypb"
)

// maxDeferred bounds the signals that wait for a paused sandbox.
const maxDeferred = 64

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
		return nil, wrongState("", "a pod's containers share one sandbox, and cannot be paused")
	case !c.init.state().running() || box.paused.Load():
		return nil, wrongState("", "container %q is not running", c.id)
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
		return nil, wrongState("", "container %q is not paused", c.id)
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

// unlessPaused calls send now, or at the resume.
func (s *sandbox) unlessPaused(ctx context.Context, send func(context.Context) error) error {
	s.pausing.RLock()
	defer s.pausing.RUnlock()
	if !s.paused.Load() {
		return send(ctx)
	}
	select {
	case s.deferred <- send:
		return nil
	default:
		return wrongState("resume it", "too many signals wait for the paused container %q", s.id)
	}
}

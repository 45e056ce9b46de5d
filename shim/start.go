package shim

import (
	"context"
	"time"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	tasktypes "github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/core/runtime"

	"github.com/bellglass/bellglass/internal/wire"
)

// stopTimeout is how long a killed process may take to be reported stopped.
const stopTimeout = 15 * time.Second

// Start runs a created container or exec.
func (s *service) Start(ctx context.Context, r *task.StartRequest) (*task.StartResponse, error) {
	c, p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	if err := c.start(ctx, p); err != nil {
		if p.state().startError != nil {
			// Clients delete only what has stopped.
			c.abandon(p, wire.StatusNotStarted)
			awaitAll(stopTimeout, p)
			s.events.flushBriefly(ctx)
		}
		return nil, err
	}
	return &task.StartResponse{Pid: uint32(p.state().pid)}, nil
}

func (c *container) start(ctx context.Context, p *process) error {
	p.transition.Lock()
	defer p.transition.Unlock()
	if state := p.state(); !state.created() || state.startError != nil {
		return wrongState("%q has been started or stopped already", p.id)
	}
	c.noteUse()
	oomKills := c.sandbox.oomKills()
	launch, timeout := c.startInit, c.hardened.Timeout
	if p != c.init {
		launch, timeout = c.startExec, p.exec.Timeout
	}
	// A start that is cut short would leave it unknown whether the program runs.
	if err := launch(context.WithoutCancel(ctx), p); err != nil {
		p.update(func(s *processState) { s.startError = err })
		return err
	}
	state := p.update(func(s *processState) {
		s.status, s.oomKillsAtStart = tasktypes.Status_RUNNING, oomKills
		if timeout > 0 {
			s.timer = time.AfterFunc(timeout, func() { c.timeOut(p) })
		}
	})
	state.streams.ReleaseChild()
	if p == c.init {
		if c.hardened.IdleTimeout > 0 {
			go c.endWhenIdle()
		}
		c.events.publish(runtime.TaskStartEventTopic, &events.TaskStart{ContainerID: c.id, Pid: uint32(state.pid)})
	} else {
		c.events.publish(runtime.TaskExecStartedEventTopic, &events.TaskExecStarted{ContainerID: c.id, ExecID: p.id, Pid: uint32(state.pid)})
	}
	return nil
}

func (c *container) startInit(ctx context.Context, p *process) error {
	call := c.sandbox.watcher.Container(p.origin, c.hardened.Spec.Process.Args)
	p.update(func(s *processState) { s.call = call })
	start := func() error { return c.sandbox.runtime.Start(ctx, c.id, p.state().streams.Child()) }
	if c.isRoot() {
		return start()
	}
	if err := c.withGofer(start); err != nil {
		return err
	}
	go c.watchMember()
	return nil
}

// abandon stops a process that is not running, and reports whether it could.
func (c *container) abandon(p *process, status int) bool {
	if p == c.init && c.isRoot() {
		c.sandbox.kill()
		return true
	}
	// runsc is not told: after a kill it cannot delete an unstarted container.
	p.transition.Lock()
	defer p.transition.Unlock()
	if p.state().running() {
		return false
	}
	c.stop(p, status)
	return true
}

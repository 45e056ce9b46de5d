package shim

import (
	"context"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	tasktypes "github.com/containerd/containerd/api/types/task"

	"github.com/bellglass/bellglass/internal/wire"
)

// stopTimeout is how long a killed process may take to be reported stopped.
const stopTimeout = 15 * time.Second

// Start runs a created container or exec.
func (s *service) Start(ctx context.Context, r *task.StartRequest) (*task.StartResponse, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	if err := p.container.early.failure; err != nil {
		return nil, err
	}
	if err := p.start(ctx); err != nil {
		if p.state().startError != nil {
			// Clients delete only what has stopped. The stop publishes the outcome.
			p.abandon(wire.StatusNotStarted)
			awaitAll(stopTimeout, p)
			s.events.flushBriefly(ctx)
		}
		return nil, err
	}
	return &task.StartResponse{Pid: uint32(p.state().pid)}, nil
}

func (p *process) start(ctx context.Context) error {
	p.transition.Lock()
	defer p.transition.Unlock()
	if state := p.state(); !state.created() || state.startError != nil {
		return wrongState("", "%q has been started or stopped already", p.id)
	}
	p.container.noteUse()
	p.update(func(s *processState) { s.startedAt = time.Now() })
	kernelKills := p.container.sandbox.kernelKills()
	p.lifeline.Store(openLifeline(p.endpoints.Stdout))
	// A start that is cut short would leave it unknown whether the program runs.
	if err := p.launchInTurn(context.WithoutCancel(ctx)); err != nil {
		p.update(func(s *processState) { s.startError = err })
		return err
	}
	state := p.update(func(s *processState) {
		s.status, s.kernelKillsAtStart = tasktypes.Status_RUNNING, kernelKills
		if p.timeout.Time > 0 {
			s.timer = time.AfterFunc(p.timeout.Time, p.timeOut)
		}
	})
	state.streams.ReleaseChild()
	if c := p.container; p == c.init && c.hardened.Docker != nil {
		c.watchForDocker()
	}
	p.kind.started(uint32(state.pid))
	p.lifeline.Load().watch(func() { p.end(cancelled) })
	return nil
}

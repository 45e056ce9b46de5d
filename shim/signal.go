package shim

import (
	"context"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/log"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/wire"
)

// Kill signals a process.
func (s *service) Kill(ctx context.Context, r *task.KillRequest) (*emptypb.Empty, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	signal := unix.Signal(r.Signal)
	switch state := p.state(); {
	case state.stopped():
		return nil, errFinished
	case signal == unix.SIGKILL && p.lifeline.Load().isCut():
		err = p.kill(context.WithoutCancel(ctx), cancelled)
	case signal == unix.SIGKILL:
		err = p.kill(context.WithoutCancel(ctx), killed)
	case state.created() && !ends(signal):
	case state.created() && p.abandonUnstarted(signal):
	default:
		err = p.signal(ctx, signal, r.All)
	}
	// runsc fails on a process that has just ended.
	if err != nil && p.endsWithin(execGrace/4) {
		return nil, errFinished
	}
	return empty, err
}

// endsWithin reports whether the process itself has died by then. What it started may take longer.
func (p *process) endsWithin(limit time.Duration) bool {
	return p.state().concluding || awaitAll(limit, p) || p.state().concluding
}

// ends reports whether a signal is one by which clients stop a process.
func ends(signal unix.Signal) bool {
	return signal == unix.SIGTERM || signal == unix.SIGINT || signal == unix.SIGHUP || signal == unix.SIGQUIT
}

// abandonUnstarted lets a start that is under way finish first, so that the
// program gets the signal if it runs.
func (p *process) abandonUnstarted(signal unix.Signal) bool {
	p.transition.Lock()
	created := p.state().created()
	p.transition.Unlock()
	return created && p.abandon(128+int(signal))
}

// end kills a process, at the cost of the sandbox if need be.
func (p *process) end(why wire.Outcome) {
	if err := p.kill(context.Background(), why); err != nil && !p.endsWithin(execGrace) {
		log.L.WithError(err).Error("cannot end a process; ending the whole sandbox")
		p.container.sandbox.killBecause(unresponsive)
	}
}

// kill ends a process for certain. All that it started has ended by the time
// that its exit is told.
func (p *process) kill(ctx context.Context, why wire.Outcome) error {
	state := p.condemn(why)
	if (state.created() || p.isSandbox) && p.abandon(wire.StatusKilled) {
		return nil
	}
	return p.signal(ctx, unix.SIGKILL, true)
}

func (p *process) signal(ctx context.Context, signal unix.Signal, all bool) error {
	return p.container.sandbox.unlessPaused(ctx, func(ctx context.Context) error {
		if !p.state().running() {
			return nil
		}
		return p.kind.deliver(ctx, signal, all)
	})
}

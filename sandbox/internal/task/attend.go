package task

import (
	"context"
	"syscall"
	"time"

	containerd "github.com/containerd/containerd/v2/client"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// cancelTimeout is how long a caller that has given up waits for the shim, which
// finishes without it.
const cancelTimeout = 15 * time.Second

// attend waits for a started process's end, and for its output.
func (p *Process) attend(ctx context.Context, exited <-chan containerd.ExitStatus) (end End, err error) {
	began, line := time.Now(), listen(p.streams.lifeline)
	var exit containerd.ExitStatus
	var lineEnded <-chan struct{}
	for waiting := true; waiting && err == nil; {
		select {
		case exit = <-exited:
			// If only containerd is lost, the lifeline tells of the end.
			waiting, exited, lineEnded = exit.Error() != nil, nil, line.ended
		case <-lineEnded:
			waiting = false
		case <-ctx.Done():
			err = ctx.Err()
		case err = <-p.streams.broken:
		case err = <-p.streams.unreadable:
		case <-p.detached:
			p.streams.close()
			p.streams.awaitWriters()
			return End{}, ErrDetached
		}
	}
	if err != nil {
		end.Took = time.Since(began)
		end.Outcome = p.cancel(ctx, line)
	} else {
		end, err = p.conclude(began, exit, line)
	}

	// All that holds a first process's streams has ended with it.
	p.streams.lingering.Store(p.claim != nil || err != nil)
	select {
	case <-p.streams.drained:
	case <-ctx.Done():
		p.streams.awaitWriters()
		return end, ctx.Err()
	}
	if err == nil && len(p.streams.broken) > 0 {
		err = <-p.streams.broken
	}
	end.HeldOpen, end.Flooded = p.streams.heldOpen.Load(), p.streams.flooded.Load()
	return end, err
}

// cancel ends the process and all that it started, and returns what they did.
func (p *Process) cancel(ctx context.Context, line *lifeline) wire.Outcome {
	line.letGo()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	// The lifeline is enough for our shim, but not for another runtime.
	err := p.whileOurs(ctx, func() error { return p.api.Kill(ctx, syscall.SIGKILL) })
	if ignoreNotFound(err) == nil {
		if event := p.watch.outcome(); event != nil {
			return *event
		}
	}
	return wire.Outcome{} // removing it tries again
}

// conclude gathers the facts of an end that has come.
func (p *Process) conclude(began time.Time, exit containerd.ExitStatus, line *lifeline) (End, error) {
	end := End{Status: int(exit.ExitCode()), Outcome: wire.Outcome{Reason: wire.Exited}, Took: time.Since(began)}
	<-line.ended // the shim writes there before it tells of the exit
	switch word := line.word; {
	case word == nil && exit.Error() != nil:
		return end, fault.Failf("see containerd's log", "lost the sandbox, as its shim has stopped: %w", exit.Error())
	case word == nil:
		if event := p.watch.outcome(); event != nil {
			end.Outcome = *event
		}
	case word.Reason == wire.NotStarted: // the error of its start went with containerd
		return unstarted(word)
	default:
		end.Outcome, end.Took = *word, line.at.Sub(began)
		if exit.Error() != nil {
			end.Status = word.ExitStatus
		}
	}
	return end, nil
}

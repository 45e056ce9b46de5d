package engine

import (
	"context"
	"fmt"
	"syscall"
	"time"

	apievents "github.com/containerd/containerd/api/events"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/typeurl/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// eventTimeout is how long the shim's events may lag behind an exit.
const eventTimeout = 10 * time.Second

// End is how a process ended.
type End struct {
	Status int
	Reason wire.Reason
	// Detail is a sentence, unless the process ran and simply exited.
	Detail string
	// Announced is set if the shim has ended the error output with Detail.
	Announced bool
	Took      time.Duration
	// Denied counts the syscalls denied to it and to all that it started.
	Denied map[string]uint64
}

// attend starts a process, carries its streams, and kills it if ctx ends or
// its output cannot be delivered.
func (box *Container) attend(ctx context.Context, process containerd.Process, streams *streams, watch *watch) (End, error) {
	if ctx.Err() != nil {
		return End{}, ctx.Err()
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	exited, err := process.Wait(lasting)
	if err == nil {
		err = process.Start(lasting)
	}
	if err != nil {
		if event := watch.outcome(); event != nil && event.Status != 0 {
			return End{Status: event.Status, Reason: wire.Exited, Detail: event.Detail}, nil
		}
		return End{}, box.client.explain(ctx, err)
	}
	began := time.Now()
	defer streams.handOver(lasting, process)()
	streams.copy(func() { _ = process.CloseIO(lasting, containerd.WithStdinCloser) }) // it may have ended

	var exit containerd.ExitStatus
	select {
	case exit = <-exited:
	case <-ctx.Done():
		err = ctx.Err()
	case err = <-streams.broken:
	}
	end := End{Status: int(exit.ExitCode()), Reason: wire.Exited, Took: time.Since(began)}
	if err != nil {
		step, cancel := uninterrupted(ctx)
		defer cancel()
		_ = process.Kill(step, syscall.SIGKILL) // removing it tries again, and reports
	} else if exit.Error() != nil {
		err = fault.Failf("see containerd's log", "lost the sandbox, as containerd or its shim has stopped: %w", exit.Error())
	}

	// All that holds a task's streams has ended with it.
	streams.lingering.Store(process.ID() != box.ID || err != nil)
	select {
	case <-streams.drained:
	case <-ctx.Done():
		select { // the caller's writer may be stuck
		case <-streams.drained:
		case <-time.After(2 * lingerTime):
		}
		return end, ctx.Err()
	}
	if err == nil && len(streams.broken) > 0 {
		err = <-streams.broken
	}
	if err == nil {
		if event := watch.outcome(); event != nil {
			end.Reason, end.Detail, end.Denied = event.Reason, event.Detail, event.Denied
			end.Announced = event.Reason != wire.Exited
		}
	}
	return end, err
}

// A watch listens for the shim's word on why one process ended, and what it was
// denied. Neither the status nor the output can tell: the workload chooses both.
type watch struct {
	stop context.CancelFunc
	// verdict gets the outcome, or is closed if there is none.
	verdict chan *wire.Outcome
}

func (box *Container) watch(ctx context.Context, processID string) *watch {
	ctx, stop := context.WithCancel(ctx)
	w := &watch{stop: stop, verdict: make(chan *wire.Outcome, 1)}
	filter := func(topic string) string { return fmt.Sprintf("namespace==%q,topic==%q", box.client.Namespace, topic) }
	envelopes, failed := box.client.api.Subscribe(ctx, filter(wire.Topic), filter(runtime.TaskExitEventTopic))
	go func() {
		defer close(w.verdict)
		for {
			select {
			case <-failed: //nolint:errcheck // the wait for the process tells of a lost containerd
				return
			case envelope := <-envelopes:
				switch event, _ := typeurl.UnmarshalAny(envelope.Event); event := event.(type) {
				case *wire.Outcome:
					if event.ContainerID == box.ID && event.ID == processID {
						w.verdict <- event
						return
					}
				case *apievents.TaskExit:
					if event.ContainerID == box.ID && event.ID == processID {
						return
					}
				}
			}
		}
	}()
	return w
}

func (w *watch) outcome() *wire.Outcome {
	select {
	case event := <-w.verdict:
		return event
	case <-time.After(eventTimeout):
		return nil
	}
}

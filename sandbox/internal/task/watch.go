package task

import (
	"context"
	"fmt"
	"time"

	apievents "github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/typeurl/v2"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// eventTimeout is how long the shim's events may lag behind an exit.
	eventTimeout = 10 * time.Second
	// markTopic is for an event that a watch sends to itself.
	markTopic = "/bellglass/mark"
)

// A watch listens for the shim's word on why one process ended or never started,
// and what it was denied. Neither the status nor the output can tell: the
// workload chooses both.
type watch struct {
	box       *Container
	processID string
	stop      context.CancelFunc
	// verdict gets the outcome, or is closed if there is none.
	verdict chan *wire.Outcome
}

func (box *Container) watch(ctx context.Context, processID string) *watch {
	ctx, stop := context.WithCancel(ctx)
	w := &watch{box: box, processID: processID, stop: stop, verdict: make(chan *wire.Outcome, 1)}
	filter := func(topic string) string { return fmt.Sprintf("namespace==%q,topic==%q", box.client.Namespace, topic) }
	envelopes, failed := box.client.api.Subscribe(ctx, filter(wire.Topic), filter(markTopic), filter(runtime.TaskExitEventTopic))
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
						if envelope.Topic == wire.Topic {
							w.verdict <- event
						}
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

// failure explains the error of a create, an exec or a start. A program that
// cannot be run is no error, but an End.
func (w *watch) failure(ctx context.Context, err error) (End, error) {
	c := w.box.client
	// The shim publishes before it answers, and events keep their order. So when
	// this one is back, there is no outcome left to wait for.
	if c.api.EventService().Publish(ctx, markTopic, &wire.Outcome{ContainerID: w.box.ID, ID: w.processID}) != nil {
		w.stop()
	}
	switch event := w.outcome(); {
	case event == nil || event.Reason == wire.Exited || ctx.Err() != nil:
		return End{}, c.explain(ctx, err)
	case event.Status != 0:
		return End{Status: event.Status, Reason: wire.Exited, Detail: event.Detail}, nil
	default:
		return End{}, errorOf(event)
	}
}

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

// A watch listens for the shim's word on a process where no lifeline brings it:
// one that never started, or was cancelled. Neither the status nor the output
// can tell: the workload chooses both.
type watch struct {
	box       *Container
	processID string
	stop      context.CancelFunc
	// verdict gets the outcome, or is closed if there is none.
	verdict chan *wire.Outcome
}

func (c *Client) topicFilter(topic string) string {
	return fmt.Sprintf("namespace==%q,topic==%q", c.Namespace, topic)
}

func (box *Container) watch(ctx context.Context, processID string) *watch {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &watch{box: box, processID: processID, stop: stop, verdict: make(chan *wire.Outcome, 1)}
	filter := box.client.topicFilter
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

// flush returns the outcome of a call that has just failed, if there is one.
func (w *watch) flush(ctx context.Context) *wire.Outcome {
	// The shim publishes before it answers, and events keep their order. So when
	// this one is back, there is no outcome left to wait for.
	if w.box.client.api.EventService().Publish(ctx, markTopic, &wire.Outcome{ContainerID: w.box.ID, ID: w.processID}) != nil {
		w.stop()
	}
	return w.outcome()
}

// failure explains the error of a create, an exec or a start.
func (w *watch) failure(ctx context.Context, err error) (End, error) {
	if event := w.flush(ctx); event != nil && event.Reason != wire.Exited && ctx.Err() == nil {
		return unstarted(event)
	}
	return End{}, w.box.client.explain(ctx, err)
}

// unstarted tells of a process that never ran. A program that cannot be run is
// no error, but an End.
func unstarted(o *wire.Outcome) (End, error) {
	if o.Status == 0 {
		return End{}, errorOf(o)
	}
	return End{Status: o.Status, Outcome: wire.Outcome{Reason: wire.Exited, Detail: o.Detail}}, nil
}

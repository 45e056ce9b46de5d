package shim

import (
	"context"
	"sync"
	"time"

	"github.com/containerd/containerd/v2/core/events"
	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/wire"
)

// eventQueue publishes events in the order in which they happened, without
// making the caller wait for containerd.
type eventQueue struct {
	ctx       context.Context
	publisher events.Publisher

	mu   sync.Mutex    // guards last
	last chan struct{} // closed when the newest event has been sent
}

func newEventQueue(ctx context.Context, publisher events.Publisher) *eventQueue {
	q := &eventQueue{ctx: context.WithoutCancel(ctx), publisher: publisher, last: make(chan struct{})}
	close(q.last)
	return q
}

func (q *eventQueue) publish(topic string, event events.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	previous, sent := q.last, make(chan struct{})
	q.last = sent
	go func() {
		defer close(sent)
		<-previous
		// The publisher itself tries again while containerd restarts.
		if err := q.publisher.Publish(q.ctx, topic, event); err != nil {
			log.G(q.ctx).WithError(err).Warnf("cannot publish %s yet", topic)
		}
	}()
}

// flush waits until all events so far have been sent.
func (q *eventQueue) flush(ctx context.Context) {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	select {
	case <-last:
	case <-ctx.Done():
	}
}

// flushBriefly lets an error follow its outcome, unless containerd is slow.
func (q *eventQueue) flushBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	q.flush(ctx)
}

// publishFailure tells clients what containerd would flatten in err.
func (q *eventQueue) publishFailure(ctx context.Context, containerID, id string, err error) {
	end := failure(err)
	end.ContainerID, end.ID = containerID, id
	q.publish(wire.Topic, &end)
	q.flushBriefly(ctx)
}

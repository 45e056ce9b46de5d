package shim

import (
	"context"
	"maps"
	"slices"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/log"
	"google.golang.org/protobuf/types/known/emptypb"
)

// linger is how long an empty shim waits to be told to shut down.
const linger = 15 * time.Second

// Shutdown ends the shim, unless it holds a container.
func (s *service) Shutdown(ctx context.Context, _ *task.ShutdownRequest) (*emptypb.Empty, error) {
	if len(s.containerIDs()) > 0 {
		return empty, nil
	}
	s.creating.Lock()
	defer s.creating.Unlock()
	s.closed = true
	// A create that was under way has nobody waiting for it.
	for _, id := range s.containerIDs() {
		if _, err := s.delete(ctx, &task.DeleteRequest{ID: id}); err != nil {
			log.G(ctx).WithError(err).Warn("cannot delete an abandoned container")
		}
	}
	s.trail.close()
	s.events.flush(ctx)
	s.removeSocket()
	s.exit.Shutdown()
	return empty, nil
}

// shutDownUnlessTold covers a containerd that stopped waiting for the last delete.
func (s *service) shutDownUnlessTold() {
	time.AfterFunc(linger, func() {
		ctx, cancel := context.WithTimeout(context.Background(), linger)
		defer cancel()
		_, _ = s.Shutdown(ctx, nil) // never fails
	})
}

func (s *service) containerIDs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.containers))
}

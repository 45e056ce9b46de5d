package e2b

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bellglass/bellglass/sandbox"
)

// watchStep is how soon the server notices, unasked, a sandbox that has ended by itself.
const watchStep = 30 * time.Second

func (s *server) find(id string) (*box, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.boxes[id]; b != nil {
		return b, nil
	}
	return nil, errEnded
}

func (s *server) all() []*box {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.boxes))
}

// states leaves out the sandboxes that have ended.
func (s *server) states(ctx context.Context) (map[string]sandbox.State, error) {
	list, err := s.client.List(ctx)
	states := map[string]sandbox.State{}
	for _, info := range list {
		if info.State != sandbox.StateEnded {
			states[info.ID] = info.State
		}
	}
	return states, err
}

// takeOver picks up where the last server stopped.
func (s *server) takeOver(ctx context.Context) error {
	records, err := s.store.load(s.Log)
	if err != nil {
		return err
	}
	states, err := s.states(ctx)
	if err != nil {
		return err
	}
	for _, r := range records {
		if r.Template == "" || states[r.ID] == "" {
			s.discard(r.ID)
			continue
		}
		b := s.newBox(r)
		s.mu.Lock()
		s.boxes[b.id] = b
		s.mu.Unlock()
		_ = b.inTurn(func(ctx context.Context) error {
			switch {
			case !r.Paused:
				if time.Now().Before(r.End) {
					b.openSession()
					b.awaitEnd()
				} else {
					b.expire(ctx)
				}
			case states[r.ID] != sandbox.StateSuspended:
				if err := b.suspend(ctx); err != nil {
					s.Log("cannot pause " + b.id + ": " + err.Error())
				}
			}
			return nil
		})
	}
	return nil
}

// release leaves the sandboxes to the next server.
func (s *server) release() {
	var releasing sync.WaitGroup
	for _, b := range s.all() {
		releasing.Go(func() {
			b.turn.Lock()
			defer b.turn.Unlock()
			b.gone = true
			b.stopTimer()
			b.closeSession()
		})
	}
	releasing.Wait()
}

func (s *server) keepWatch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchStep):
			_ = s.forgetEnded(ctx, s.all()...) // a caller's next request tells of the fault
		}
	}
}

// forgetEnded removes those of the boxes that have ended, as by a crash or 'bellglass rm'.
func (s *server) forgetEnded(ctx context.Context, boxes ...*box) error {
	if len(boxes) == 0 || len(boxes) == 1 && s.client.IsRunning(ctx, boxes[0].id) {
		return nil
	}
	states, err := s.states(ctx)
	if err != nil {
		return err
	}
	// One may seem to have ended in the middle of a change, so look again while none can begin.
	suspects := slices.DeleteFunc(boxes, func(b *box) bool { return states[b.id] != "" || !b.turn.TryLock() })
	if len(suspects) > 0 {
		states, err = s.states(ctx)
	}
	for _, b := range suspects {
		if err == nil && !b.gone && states[b.id] == "" {
			err = b.kill()
		}
		b.turn.Unlock()
	}
	return err
}

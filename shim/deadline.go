package shim

import (
	"context"
	"sync"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/log"
	"github.com/containerd/typeurl/v2"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/wire"
)

// deadline is the clock of the last wire.Deadline.
type deadline struct {
	// mu guards timer, and is held while it is met: once a move is answered, the earlier one does nothing more.
	mu    sync.Mutex
	timer *time.Timer
}

// moveDeadline takes an update that is a deadline. The clock is here so that it
// runs on when the client that set it is gone.
func (s *service) moveDeadline(c *container, update *anypb.Any) (taken bool, err error) {
	var asked wire.Deadline
	if update == nil || !typeurl.Is(update, &asked) {
		return false, nil
	}
	if err := typeurl.UnmarshalTo(update, &asked); err != nil {
		return true, because("the deadline is not valid", err)
	}
	clock := &c.deadline
	clock.mu.Lock()
	defer clock.mu.Unlock()
	if clock.timer != nil {
		clock.timer.Stop()
	}
	var timer *time.Timer
	if asked.After > 0 {
		timer = time.AfterFunc(asked.After, func() {
			clock.mu.Lock()
			defer clock.mu.Unlock()
			if clock.timer == timer {
				s.meetDeadline(c, asked)
			}
		})
	}
	clock.timer = timer
	if state := c.init.state(); state.stopped() || state.doom != nil {
		return true, wrongState("start another", "container %q has ended", c.id)
	}
	return true, nil
}

func (s *service) meetDeadline(c *container, d wire.Deadline) {
	if d.Freeze {
		// A save runs a helper inside, which a freeze would hold up.
		c.keeping.gate.RLock()
		defer c.keeping.gate.RUnlock()
		_, err := s.Pause(context.Background(), &task.PauseRequest{ID: c.id})
		if err == nil || c.sandbox.paused.Load() {
			return
		}
		log.L.WithError(err).Warn("cannot pause the container at its deadline; ending it")
	}
	if c.init.state().running() {
		c.init.end(timeout{wire.Limit{Time: d.After.Round(time.Second), SetBy: wire.ByCaller}, "the caller's deadline"}.outcome())
	}
}

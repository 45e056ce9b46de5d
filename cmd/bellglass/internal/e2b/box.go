package e2b

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/bellglass/bellglass/sandbox"
)

const (
	defaultTimeout = 5 * time.Minute
	// removeLag lets the shim end a sandbox first, so that the audit log gives the cause.
	removeLag = 250 * time.Millisecond
	// freezeLag lets the server pause a sandbox first, which also frees its memory.
	freezeLag = 2 * time.Second
)

var errEnded = problemf(http.StatusNotFound, "the sandbox does not exist, or has ended")

// box is a sandbox that a caller has.
type box struct {
	*server
	id     string
	tokens tokens
	calls  *rate.Limiter
	// cells has a place for each that runs or waits.
	cells chan struct{}

	// turn is held for a change of state, which can take seconds. It guards timer and gone.
	turn  sync.Mutex
	timer *time.Timer
	// gone is set once the sandbox is removed, or left to the next server.
	gone bool

	state  sync.Mutex // guards the rest
	record record
	// session is nil unless the sandbox runs.
	session *session
}

func (s *server) newBox(r record) *box {
	return &box{server: s, id: r.ID, tokens: s.key.tokens(r.ID), calls: s.newLimiter(), cells: make(chan struct{}, maxCells), record: r}
}

func (b *box) snapshot() record {
	b.state.Lock()
	defer b.state.Unlock()
	return b.record
}

// update changes nothing unless the change is stored.
func (b *box) update(change func(*record) error) error {
	b.state.Lock()
	defer b.state.Unlock()
	changed := b.record
	err := change(&changed)
	if err == nil {
		err = b.store.save(changed)
	}
	if err == nil {
		b.record = changed
	}
	return err
}

// inTurn lets no caller's going away cut a change short. The methods below need the turn.
func (b *box) inTurn(change func(context.Context) error) error {
	b.turn.Lock()
	defer b.turn.Unlock()
	if b.gone {
		return errEnded
	}
	err := change(context.Background())
	if errors.Is(err, errEnded) {
		_ = b.kill() // else keepWatch tries again
	}
	return err
}

// orEnded replaces an error whose cause is that the sandbox has ended.
func (b *box) orEnded(ctx context.Context, err error) error {
	if errors.Is(err, sandbox.ErrRefused) {
		if states, unknown := b.states(ctx); unknown == nil && states[b.id] == "" {
			return errEnded
		}
	}
	return err
}

// setTimeout moves the end of a running sandbox, within its lifetime.
func (b *box) setTimeout(ctx context.Context, timeout time.Duration) error {
	r := b.snapshot()
	end := b.Limits.end(r, timeout)
	deadline := sandbox.Deadline{After: max(time.Until(end), time.Millisecond), Freeze: r.AutoPause}
	if r.AutoPause {
		deadline.After += freezeLag
	}
	if err := b.client.SetDeadline(ctx, b.id, deadline); err != nil {
		return b.orEnded(ctx, err)
	}
	if err := b.update(func(r *record) error { r.End = end; return nil }); err != nil {
		return err
	}
	b.awaitEnd()
	return nil
}

func (b *box) awaitEnd() {
	if r := b.snapshot(); r.AutoPause {
		b.expireIn(time.Until(r.End))
	} else {
		b.expireIn(time.Until(r.End) + removeLag)
	}
}

func (b *box) expireIn(wait time.Duration) {
	b.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		_ = b.inTurn(func(ctx context.Context) error {
			if b.timer == timer { // else the end has moved meanwhile
				b.expire(ctx)
			}
			return nil
		})
	})
	b.timer = timer
}

func (b *box) stopTimer() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
}

func (b *box) expire(ctx context.Context) {
	var err error
	if r := b.snapshot(); r.AutoPause {
		err = b.pause(ctx, r.AutoPauseFiles)
	} else {
		err = b.kill()
	}
	if err != nil {
		b.Log("at the timeout of " + b.id + ": " + err.Error())
		b.expireIn(retryDelay)
	}
}

func (b *box) kill() error {
	b.closeSession()
	if err := b.remove(b.id); err != nil {
		if !b.snapshot().Paused {
			b.openSession()
		}
		return err
	}
	b.stopTimer()
	b.gone = true
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.boxes, b.id)
	return nil
}

package e2b

import (
	"context"
	"errors"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/sandbox"
)

// pause is recorded first, so that the next server finishes one that a crash
// cuts short. Like the rest here, it needs the box's turn.
func (b *box) pause(ctx context.Context, filesOnly bool) error {
	spent := b.snapshot().Spent
	mark := func(paused bool) error {
		return b.update(func(r *record) error {
			if r.Paused, r.FilesOnly, r.Spent = paused, paused && filesOnly, spent; paused {
				r.Spent += time.Since(r.Started)
			}
			return nil
		})
	}
	if err := mark(true); err != nil {
		return err
	}
	b.closeSession()
	if err := b.suspend(ctx); err != nil {
		b.openSession()
		return errors.Join(err, mark(false))
	}
	b.stopTimer()
	return nil
}

// suspend freezes a sandbox that it cannot write out, which keeps all but the promise of a reboot.
func (b *box) suspend(ctx context.Context) error {
	// The shim's own deadline must not strike in the middle.
	err := b.client.SetDeadline(ctx, b.id, sandbox.Deadline{After: lease, Freeze: true})
	if err == nil {
		err = b.client.Thaw(ctx, b.id)
	}
	if err != nil {
		return err
	}
	if err := b.client.Suspend(ctx, b.id); err != nil {
		b.Log(b.id + " stays in memory while it is paused: " + err.Error())
		return b.client.Freeze(ctx, b.id)
	}
	return nil
}

// resume leaves the sandbox paused if it cannot run on.
func (b *box) resume(ctx context.Context, timeout time.Duration, filesOnly bool) error {
	if err := b.wake(ctx, filesOnly || b.snapshot().FilesOnly); err != nil {
		return err
	}
	err := b.update(func(r *record) error {
		r.Paused, r.FilesOnly, r.Started = false, false, time.Now()
		r.End = b.Limits.end(*r, timeout)
		return nil
	})
	if err != nil {
		return errors.Join(err, b.suspend(ctx))
	}
	b.awaitEnd()
	b.openSession()
	return b.setTimeout(ctx, timeout)
}

func (b *box) wake(ctx context.Context, filesOnly bool) error {
	// One on disk does not run, and so is refused.
	if err := b.client.Thaw(ctx, b.id); err != nil && !errors.Is(err, sandbox.ErrRefused) {
		return err
	}
	if !filesOnly {
		return b.client.Resume(ctx, b.id)
	}
	err := b.client.Suspend(ctx, b.id)
	if err == nil {
		err = b.client.ResumeFiles(ctx, b.id)
	}
	if err == nil {
		_ = envd.Warm(ctx, b.client, b.id) // its files are there, so this only saves time
	}
	return err
}

package e2b

import (
	"context"

	"github.com/bellglass/bellglass/sandbox"
)

func (b *box) suspend(ctx context.Context) error {
	if err := b.client.Freeze(ctx, b.id); err != nil {
		return err
	}
	return b.client.SetDeadline(ctx, b.id, sandbox.Deadline{})
}

func (b *box) wake(ctx context.Context) error { return b.client.Thaw(ctx, b.id) }

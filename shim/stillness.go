package shim

import (
	"context"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// launchInTurn keeps new commands out of a kept sandbox while its files are
// saved. They would write meanwhile, and two saves would stop each other.
func (p *process) launchInTurn(ctx context.Context) error {
	exec, isExec := p.kind.(*execProcess)
	if !isExec || p.container.hardened.IdleTimeout == 0 {
		return p.kind.launch(ctx)
	}
	still := &p.container.sandbox.still
	if args := exec.hardened.Process.Args; !inside.IsInit(args) || len(args) < 2 || args[1] != inside.Save {
		still.RLock()
		defer still.RUnlock()
		return p.kind.launch(ctx)
	}
	still.Lock()
	if err := p.kind.launch(ctx); err != nil {
		still.Unlock()
		return err
	}
	go func() {
		defer still.Unlock()
		// With 0 or 1, it has itself resumed all that it stopped.
		if <-p.exited; p.state().exitStatus > 1 {
			p.container.resumeAll(ctx)
		}
	}()
	return nil
}

func (c *container) resumeAll(ctx context.Context) {
	if c.isEnding() {
		return
	}
	if err := c.init.signal(ctx, unix.SIGCONT, true); err != nil && !c.endsSoon() {
		log.L.WithError(err).Error("cannot resume the processes that a killed save had stopped")
	}
}

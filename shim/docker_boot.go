package shim

import (
	"context"

	"github.com/bellglass/bellglass/internal/wire"
)

// earlyAnswer lets gVisor boot while Docker attaches its network, which it does
// between the create and the start, and for which it needs only the decoy.
// The zero value is for a create that is answered at its end.
type earlyAnswer struct {
	due    chan struct{}
	booted chan error
	// settled is closed when the boot has ended. failure is set by then.
	settled chan struct{}
	failure error
}

// bootUntilAnswer is boot, but under Docker it may return while that goes on.
func (c *container) bootUntilAnswer(ctx context.Context) error {
	if c.hardened.Docker == nil {
		return c.boot(ctx)
	}
	c.early = earlyAnswer{due: make(chan struct{}), booted: make(chan error), settled: make(chan struct{})}
	go func() { c.early.booted <- c.boot(context.WithoutCancel(ctx)) }()
	select {
	case c.early.due <- struct{}{}:
		return nil
	case err := <-c.early.booted:
		return err
	}
}

// answerEarly is the step of a boot after which no rule can refuse the container.
func (c *container) answerEarly(context.Context) error {
	if c.early.due != nil {
		<-c.early.due
	}
	return nil
}

// watchOnceBooted stops a container whose boot fails. Its start then gives the error.
func (c *container) watchOnceBooted() {
	if c.early.settled == nil {
		c.watchSandbox()
		return
	}
	if c.early.failure = <-c.early.booted; c.early.failure == nil {
		close(c.early.settled)
		c.watchSandbox()
		return
	}
	defer close(c.early.settled)
	if c.sandbox.process != nil {
		c.sandbox.kill()
	}
	c.init.update(func(s *processState) { s.startError = c.early.failure })
	c.init.finish(wire.StatusNotStarted)
}

// awaitBoot comes before every call about the container but Connect, which is part of a create.
func (c *container) awaitBoot() {
	if c.early.settled != nil {
		<-c.early.settled
	}
}

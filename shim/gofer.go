package shim

import (
	"time"

	"github.com/containerd/log"

	"github.com/bellglass/bellglass/shim/internal/reaper"
)

// gofer is the host process that serves a container's files. When it dies,
// gVisor kills the container and does not say why.
type gofer struct {
	ended  chan struct{}
	failed bool // set by then
}

// withGofer makes the runsc call that starts the container's gofer, and watches that.
func (c *container) withGofer(call func() error) (err error) {
	child, unknown := reaper.Adopt(func() (int, error) {
		if err = c.withMounts(call); err != nil {
			return 0, err
		}
		return c.sandbox.runtime.GoferPid(c.sandbox.id, c.id)
	})
	if err != nil {
		return err
	}
	if unknown != nil {
		log.L.WithError(unknown).Warn("cannot watch the gofer")
		return nil
	}
	g := &gofer{ended: make(chan struct{})}
	c.gofer.Store(g)
	go func() {
		g.failed = (<-child.Exited).Code() != 0
		close(g.ended)
	}()
	return nil
}

// hasFailed allows for the moment between a death and our learning of it.
func (g *gofer) hasFailed() bool {
	if g == nil {
		return false
	}
	select {
	case <-g.ended:
		return g.failed
	case <-time.After(200 * time.Millisecond):
		return false
	}
}

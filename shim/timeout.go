package shim

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/wire"
)

// timeout is how long a process may run. The zero value is no limit.
type timeout struct {
	wire.Limit
	// source says to a person where the limit comes from.
	source string
}

func execTimeout(length time.Duration) timeout {
	return timeout{wire.Limit{Time: length, SetBy: wire.ByCaller}, wire.EnvTimeout}
}

func (s *sandbox) containerTimeout(length time.Duration) timeout {
	if length != s.profileLimits.Timeout {
		return timeout{wire.Limit{Time: length, SetBy: wire.ByCaller}, "set by the caller"}
	}
	return timeout{wire.Limit{Time: length, SetBy: wire.ByProfile}, fmt.Sprintf("profile %q", s.profile.Name)}
}

func (t timeout) outcome() wire.Outcome {
	return wire.Outcome{Reason: wire.Timeout, Detail: fmt.Sprintf("timed out after %s (%s)", t.Time, t.source), Limit: &t.Limit}
}

// timeOut ends a process whose time is up.
func (p *process) timeOut() {
	p.update(func(s *processState) { s.timedOut = true })
	p.end()
}

// end kills a process, at the cost of the sandbox if need be.
func (p *process) end() {
	if err := p.kill(context.Background()); err != nil && !awaitAll(execGrace, p) {
		log.L.WithError(err).Error("cannot enforce a timeout; ending the whole sandbox")
		p.container.sandbox.kill()
	}
}

// noteUse restarts the wait of endWhenIdle.
func (c *container) noteUse() { c.lastUse.Store(new(time.Now())) }

// endWhenIdle kills the container once no exec has run in it for its idle
// timeout. The clock is here because nothing inside could be trusted to keep it.
func (c *container) endWhenIdle() {
	limit := c.hardened.IdleTimeout
	for wait := limit; wait > 0; {
		if awaitAll(wait, c.init) {
			return
		}
		if len(c.runningExecs()) > 0 {
			c.noteUse()
		}
		wait = limit - time.Since(*c.lastUse.Load())
	}
	c.init.end()
}

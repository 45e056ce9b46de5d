package shim

import (
	"fmt"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// A sandbox is busy while it uses a busyShare of one core. At rest, with a
// server that waits, it uses far less.
const busyShare = 50

// noteUse restarts the wait of endWhenIdle.
func (c *container) noteUse() { c.lastUse.Store(new(time.Now())) }

// endWhenIdle kills the container once it has run no exec, and has not been busy,
// for its idle timeout. The clock is here because nothing inside could be trusted to keep it.
func (c *container) endWhenIdle() {
	limit := c.hardened.IdleTimeout
	step := min(max(limit/4, 10*time.Millisecond), 10*time.Second)
	for used, then := c.cpuTime(), time.Now(); !awaitAll(step, c.init); {
		before, span := used, time.Since(then)
		if used, then = c.cpuTime(), time.Now(); used-before >= span/busyShare || len(c.runningExecs()) > 0 || c.isHeld() {
			c.noteUse()
		} else if idle := time.Since(*c.lastUse.Load()) >= limit; idle && c.sandbox.profile.Keeping.SuspendsIdle {
			c.suspendIdle()
		} else if idle {
			c.init.end(wire.Outcome{
				Reason: wire.Idle, Detail: fmt.Sprintf("idle for %s", limit), Limit: &wire.Limit{Time: limit, SetBy: wire.ByCaller},
			})
			return
		}
	}
}

func (c *container) cpuTime() time.Duration {
	box := c.sandbox
	if c.isRoot() && box.cgroup != nil {
		_, used := box.cgroup.Peak()
		return used
	}
	usage, _ := box.runtime.Usage(box.alive, box.id, c.id, 0) // a sandbox that does not answer does no work
	return time.Duration(usage.CPUNanos)
}

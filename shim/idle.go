package shim

import "time"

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
	c.end(c.init)
}

package trace

import (
	"time"

	"github.com/bellglass/bellglass/internal/audit"
)

// Adopt makes a call of processes that a restore is about to bring back, and
// whose births gVisor will not report again.
func (w *Watcher) Adopt(origin audit.Origin, pids []int32) (call *Call) {
	w.locked(func(now time.Time) {
		call = newCall(origin, now)
		call.claimed = true
		for _, pid := range pids {
			w.tracker.set(pid, process{call: call, program: pid})
		}
	})
	return call
}

// OriginOf names a call.
func (w *Watcher) OriginOf(call *Call) (origin audit.Origin) {
	w.locked(func(time.Time) { origin = call.origin })
	return origin
}

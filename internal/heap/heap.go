// Package heap tunes garbage collection for programs that must start quickly.
package heap

import (
	"os"
	"runtime/debug"
	"time"
)

const (
	// startPercent lets the heap reach 16 MiB before the first collection, which few starts do.
	startPercent = 400
	// startTime is longer than a start, and than most whole calls.
	startTime = 1500 * time.Millisecond
)

// SpareTheStart puts off collections for a moment, and then gives back to the
// system what the start has used. It leaves a GOGC in the environment in charge.
func SpareTheStart() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(startPercent)
	time.AfterFunc(startTime, func() {
		debug.SetGCPercent(usual)
		// Twice, since what lies in a sync.Pool outlives one collection.
		debug.FreeOSMemory()
		debug.FreeOSMemory()
	})
}

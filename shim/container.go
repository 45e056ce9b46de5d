package shim

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/spec"
)

// container is one hardened container in a sandbox.
type container struct {
	id, bundle string
	sandbox    *sandbox
	events     *eventQueue
	trail      *trail
	// image is known only in a pod.
	image    string
	hardened *spec.Result
	binds    *mounts.Set
	init     *process
	// approved is set once the create is in the audit log.
	approved bool
	// knownToRunsc is set once runsc may hold state for the container.
	knownToRunsc bool
	// record changes only during the create and when init stops.
	record *record

	gofer atomic.Pointer[gofer]

	// lastUse is when a process last started or stopped.
	lastUse atomic.Pointer[time.Time]

	// asking admits one stats call to runsc at a time, and guards cpuNanos.
	asking   chan struct{}
	cpuNanos uint64

	// deleting is held by a delete, and guards deleted.
	deleting sync.Mutex
	deleted  bool

	mu    sync.Mutex // guards execs
	execs map[string]*process
}

// isRoot reports whether this container's first process is the sandbox's: when
// it ends, the sandbox does.
func (c *container) isRoot() bool { return c.id == c.sandbox.id }

func (c *container) runningExecs() []*process {
	c.mu.Lock()
	defer c.mu.Unlock()
	var running []*process
	for _, p := range c.execs {
		if p.state().running() {
			running = append(running, p)
		}
	}
	return running
}

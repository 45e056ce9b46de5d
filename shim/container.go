package shim

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/containerd/v2/core/mount"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"

	"github.com/bellglass/bellglass/internal/wire"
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
	image string
	// rootMounts is how containerd has the image mounted.
	rootMounts []mount.Mount
	hardened   *spec.Result
	binds      *mounts.Set
	init       *process
	docker     dockerSide
	early      earlyAnswer
	keeping    keeping
	// record changes only during the create and when init stops.
	record *record
	undo   undo
	// beforeExit, if set, is called when init has ended, before anyone is told.
	beforeExit func(*container)

	gofer atomic.Pointer[gofer]

	// ended is closed once init's exit status is known, before its execs have
	// stopped. end is set when it stops.
	ended chan struct{}
	end   atomic.Pointer[wire.Ending]

	// lastUse is when a process last started or stopped.
	lastUse atomic.Pointer[time.Time]

	deadline deadline

	// asking admits one stats call to runsc at a time, and guards cpuNanos.
	asking   chan struct{}
	cpuNanos uint64

	mu    sync.Mutex // guards execs
	execs map[string]*process
}

func newContainer(r *task.CreateTaskRequest, events *eventQueue) *container {
	c := &container{
		id: r.ID, bundle: r.Bundle, events: events,
		record: &record{bundle: r.Bundle}, asking: make(chan struct{}, 1), ended: make(chan struct{}), execs: map[string]*process{},
	}
	c.init = newProcess(c, r.ID, endpoints.Stdio{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal})
	c.init.kind = &initProcess{process: c.init}
	return c
}

// isRoot reports whether this container's first process is the sandbox's: when
// it ends, the sandbox does.
func (c *container) isRoot() bool { return c.init.isSandbox }

func (c *container) allExecs() []*process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.execs))
}

func (c *container) runningExecs() []*process {
	return slices.DeleteFunc(c.allExecs(), func(p *process) bool { return !p.state().running() })
}

// release frees all that the container holds, however far its create came. It
// can be called again after a failure.
func (c *container) release() (err error) {
	if c.isRoot() {
		// First, since runsc blocks on a frozen sandbox, and a live one holds the streams.
		err = c.sandbox.undo.run()
	}
	return errors.Join(err, c.undo.run())
}

// closeStreams closes all at once, since each may wait for a client that does not read.
func (c *container) closeStreams() {
	var closing sync.WaitGroup
	closing.Go(c.init.closeStreams)
	for _, p := range c.allExecs() {
		closing.Go(func() {
			p.abandon(wire.StatusKilled)
			p.closeStreams()
		})
	}
	closing.Wait()
}

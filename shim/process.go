package shim

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	tasktypes "github.com/containerd/containerd/api/types/task"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/shim/internal/trace"
)

// kind is all that differs between a container's first process and an exec.
type kind interface {
	// launch runs the program, and sees to it that finish is called at its end.
	launch(ctx context.Context) error
	// started follows a launch, once the process counts as running.
	started(pid uint32)
	// deliver signals the running process. all adds those that go with it.
	deliver(ctx context.Context, signal unix.Signal, all bool) error
	// conclude does what must come before the exit is told, and returns the outcome.
	conclude(status int, at time.Time) wire.Outcome
	// remove frees what the stopped process holds.
	remove(end *task.DeleteResponse) error
}

// process is a container's first process or an exec. It goes from created to
// running to stopped, or straight to stopped, and never back.
type process struct {
	kind      kind
	container *container
	// id is the exec's, or the container's.
	id        string
	endpoints endpoints.Stdio
	origin    audit.Origin
	timeout   timeout
	// noNotice keeps the outcome off its standard error.
	noNotice bool
	// isSandbox is set on the one process whose end is the sandbox's.
	isSandbox bool
	// lifeline is set at the start, if the client holds one.
	lifeline atomic.Pointer[lifeline]
	// exited is closed when the process has stopped.
	exited chan struct{}

	// transition is held while the process starts and while it stops, which
	// keeps its start event ahead of its exit event.
	transition sync.Mutex

	mu      sync.Mutex // guards current
	current processState
}

type processState struct {
	status tasktypes.Status
	// pid is on the host.
	pid        int
	exitStatus int
	startedAt  time.Time
	exitedAt   time.Time

	streams *stdio.Streams
	// An exec can be told of these before it has streams.
	inputClosed   bool
	width, height uint16

	// call gathers what the process and its descendants do.
	call  *trace.Call
	timer *time.Timer
	// What is known of why the process ends.
	startError error
	// doom is why the shim first set out to end it.
	doom      *wire.Outcome
	lostRunsc bool
	// detached is set once its client has left for good.
	detached bool
	// concluding is set from the death of the process itself until its exit is told.
	concluding bool
	// memoryKills are the guard's, among all that it started. The kernel's name no call.
	memoryKills, kernelKillsAtStart uint64
}

func newProcess(c *container, id string, e endpoints.Stdio) *process {
	return &process{container: c, id: id, endpoints: e, exited: make(chan struct{}), current: processState{status: tasktypes.Status_CREATED}}
}

func (p *process) state() processState {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// update changes the state, and returns the new one.
func (p *process) update(change func(*processState)) processState {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.current)
	return p.current
}

// condemn notes why the process is about to be ended, unless that is known.
func (p *process) condemn(why wire.Outcome) processState {
	return p.update(func(s *processState) { s.doom = cmp.Or(s.doom, &why) })
}

func (p *process) closeStreams() {
	if streams := p.state().streams; streams != nil {
		streams.Close()
	}
}

func (s processState) created() bool { return s.status == tasktypes.Status_CREATED }
func (s processState) running() bool { return s.status == tasktypes.Status_RUNNING }
func (s processState) stopped() bool { return s.status == tasktypes.Status_STOPPED }

// awaitAll reports whether all the processes stopped within the timeout.
func awaitAll(timeout time.Duration, processes ...*process) bool {
	deadline := time.After(timeout)
	for _, p := range processes {
		select {
		case <-p.exited:
		case <-deadline:
			return false
		}
	}
	return true
}

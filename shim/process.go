package shim

import (
	"sync"
	"time"

	tasktypes "github.com/containerd/containerd/api/types/task"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/spec"
)

// process is a container's first process or an exec. It goes from created to
// running to stopped, or straight to stopped, and never back.
type process struct {
	// id is the exec's, or the container's.
	id        string
	endpoints endpoints.Stdio
	origin    audit.Origin
	// exec is what to run. It is nil for a container's first process.
	exec *spec.Exec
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
	// pid is on the host. guestPid, which only an exec has, is inside.
	pid, guestPid int
	exitStatus    int
	exitedAt      time.Time

	streams *stdio.Streams
	// An exec can be told of these before it has streams.
	inputClosed   bool
	width, height uint16

	// call gathers what the process and its descendants do.
	call  *trace.Call
	timer *time.Timer
	// What is known of why the process ends.
	startError                  error
	killed, timedOut, lostRunsc bool
	oomKillsAtStart             uint64
}

func newProcess(id string, e endpoints.Stdio) *process {
	return &process{id: id, endpoints: e, exited: make(chan struct{}), current: processState{status: tasktypes.Status_CREATED}}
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

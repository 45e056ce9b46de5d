package shim

import (
	"cmp"
	"time"

	"github.com/containerd/containerd/api/events"
	tasktypes "github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/core/runtime"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bellglass/bellglass/internal/wire"
)

// execGrace is how long a container's exit waits for those of its execs,
// which clients expect first.
const execGrace = 2 * time.Second

// finish reports that a process has ended.
func (p *process) finish(status int) {
	p.transition.Lock()
	defer p.transition.Unlock()
	p.stop(status)
}

// abandon stops a process that is not running, and reports whether it could.
func (p *process) abandon(status int) bool {
	if p.isSandbox {
		p.container.sandbox.kill()
		return true
	}
	// runsc is not told: after a kill it cannot delete an unstarted container.
	p.transition.Lock()
	defer p.transition.Unlock()
	if p.state().running() {
		return false
	}
	p.stop(status)
	return true
}

// stop is finish for a caller that holds p.transition.
func (p *process) stop(status int) {
	c, state := p.container, p.state()
	if state.stopped() {
		return
	}
	p.update(func(s *processState) { s.concluding = true })
	if state.timer != nil {
		state.timer.Stop()
	}
	if state.startError != nil {
		status = cmp.Or(failure(state.startError).Status, wire.StatusNotStarted)
	}
	c.noteUse()
	at := time.Now()
	end := p.kind.conclude(status, at)
	end.ExitStatus = status
	c.sandbox.memory.reportKernelKills()
	p.recordEnd(state.running(), status, end)
	if !end.Plain() {
		c.events.publish(wire.Topic, &end)
	}
	if p == c.init && c.beforeExit != nil {
		c.beforeExit(c)
	}
	line := p.lifeline.Swap(nil)
	if line.isCut() && state.streams != nil {
		state.streams.Detach() // or the delete would wait for a reader that has gone
	}
	line.tell(end)
	line.release()
	notice := ""
	// Of one that never ran, the start's error tells. A kill is no news to whoever sent it.
	if end.Reason != wire.Exited && end.Reason != wire.Killed && state.running() && !p.noNotice {
		notice = end.Notice()
	}
	if p == c.init {
		notice += c.docker.notice
	}
	if state.streams != nil {
		state.streams.Finish(notice)
	}
	p.update(func(s *processState) {
		s.status, s.exitStatus, s.exitedAt = tasktypes.Status_STOPPED, status, at
		// Under the lock, so that no delete event can get ahead of it.
		c.events.publish(runtime.TaskExitEventTopic, &events.TaskExit{
			ContainerID: c.id, ID: p.id, Pid: uint32(s.pid), ExitStatus: uint32(status), ExitedAt: timestamppb.New(at),
		})
	})
	close(p.exited)
}

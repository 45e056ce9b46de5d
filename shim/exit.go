package shim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/containerd/api/events"
	tasktypes "github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// execGrace is how long a container's exit waits for those of its execs,
	// which clients expect first.
	execGrace = 2 * time.Second
	// waitAttempts is how often `runsc wait` may fail on a live sandbox.
	waitAttempts = 10
)

// watchSandbox stops the container when its sandbox ends.
func (c *container) watchSandbox() {
	box := c.sandbox
	if c.isRoot() {
		go func() {
			box.watch()
			c.finish(c.init, box.status)
		}()
		return
	}
	go func() {
		select {
		case <-box.alive.Done():
			c.abandon(c.init, wire.StatusKilled) // watchMember sees to a running one
		case <-c.init.exited:
		}
	}()
}

// watchMember waits for a pod's container, which has no host process to reap.
func (c *container) watchMember() {
	box := c.sandbox
	for attempt := 1; ; attempt++ {
		status, err := box.runtime.Wait(box.alive, c.id)
		if err == nil {
			c.killOrphans()
			c.finish(c.init, status)
			return
		}
		if box.endsSoon() {
			c.finish(c.init, wire.StatusKilled)
			return
		}
		if attempt == waitAttempts {
			log.L.WithError(err).Error("lost track of a container; ending the whole sandbox")
			box.kill()
		}
	}
}

// killOrphans ends what a container has left in the PID namespace of its pod.
// A namespace of its own would have ended with it.
func (c *container) killOrphans() {
	box := c.sandbox
	if slices.ContainsFunc(c.hardened.Spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.PIDNamespace }) {
		return
	}
	if err := box.runtime.Signal(box.alive, c.id, unix.SIGKILL, true); err != nil {
		log.L.WithError(err).Debug("the container's other processes are left to its delete")
	}
}

// finish reports that a process has ended.
func (c *container) finish(p *process, status int) {
	p.transition.Lock()
	defer p.transition.Unlock()
	c.stop(p, status)
}

// stop is finish for a caller that holds p.transition.
func (c *container) stop(p *process, status int) {
	state := p.state()
	if state.stopped() {
		return
	}
	if state.timer != nil {
		state.timer.Stop()
	}
	end := wire.Outcome{ContainerID: c.id, ID: p.id}
	if state.startError != nil {
		end = failure(c.id, p.id, state.startError)
		status = cmp.Or(end.Status, wire.StatusNotStarted)
	}
	c.noteUse()
	at := time.Now()
	if p == c.init {
		awaitAll(execGrace, c.runningExecs()...)
		c.record.Exit = &recordedResult{Status: status, At: at}
		for _, err := range []error{c.binds.Flush(), c.record.save()} {
			if err != nil {
				log.L.WithError(err).Warn("cannot record the container's exit")
			}
		}
	}

	end.Denied = c.sandbox.watcher.Settle(state.call)
	if state.startError == nil {
		end.Reason, end.Detail, end.Limit = c.explain(p, state, status)
	}
	c.reportOOM()
	c.recordEnd(p, state.running(), status, end)
	if c.sandbox.isPod && end.Reason == wire.OutOfMemory && p == c.init {
		c.events.publish(runtime.TaskOOMEventTopic, &events.TaskOOM{ContainerID: c.id})
	}
	notice := ""
	noNotice := p == c.init && c.hardened.NoNotice || p != c.init && p.exec.NoNotice
	if end.Reason != wire.Exited && state.running() && !noNotice { // else the start's error tells
		notice = end.Notice()
	}
	if end.Reason != wire.Exited || len(end.Denied) > 0 {
		c.events.publish(wire.Topic, &end)
	}
	if state.streams != nil {
		if p == c.init && !c.isRoot() {
			// containerd waits for the output to end before it reports the exit.
			state.streams.Seal()
		}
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

// explain says why a process ended.
func (c *container) explain(p *process, state processState, status int) (wire.Reason, string, *wire.Limit) {
	box := c.sandbox
	// An exec dies with its container, and for the same reason.
	container := c.init.state()
	switch {
	case !state.running() || status != wire.StatusKilled && status != wire.StatusCrashed:
	case state.timedOut && p != c.init:
		return wire.Timeout, fmt.Sprintf("timed out after %s (%s)", p.exec.Timeout, wire.EnvTimeout), &wire.Limit{Time: p.exec.Timeout, SetBy: wire.ByCaller}
	case container.timedOut && c.hardened.Timeout != box.ownLimits.Timeout:
		return wire.Timeout, fmt.Sprintf("timed out after %s (set by the caller)", c.hardened.Timeout), &wire.Limit{Time: c.hardened.Timeout, SetBy: wire.ByCaller}
	case container.timedOut:
		return wire.Timeout, fmt.Sprintf("timed out after %s (profile %q)", c.hardened.Timeout, box.profile.Name), &wire.Limit{Time: c.hardened.Timeout, SetBy: wire.ByProfile}
	case state.killed || container.killed:
	case box.oomKills() > state.oomKillsAtStart:
		return wire.OutOfMemory, fmt.Sprintf("out of memory (the sandbox may use %s, files in scratch included)", box.memoryLimit().Memory), box.memoryLimit()
	case (p == c.init && c.isRoot() || box.endsSoon()) && box.failure != "":
		return wire.SandboxFailed, box.failure, nil
	case box.killed.Load():
	case state.lostRunsc:
		return wire.SandboxFailed, "the runsc that ran this command was ended from outside", nil
	case c.gofer.Load().hasFailed():
		return wire.SandboxFailed, "gVisor's file server (the gofer) crashed or was ended from outside", nil
	}
	return wire.Exited, "", nil
}

// reportOOM tells of the kernel's kills since the last call. The victim may be
// any process of the sandbox, so in a pod only its exit names a container.
func (c *container) reportOOM() {
	box := c.sandbox
	kills := box.oomKills()
	box.mu.Lock()
	defer box.mu.Unlock()
	if kills <= box.oomReported {
		return
	}
	c.recordOOM(box.oomReported, kills)
	if box.oomReported = kills; !box.isPod {
		c.events.publish(runtime.TaskOOMEventTopic, &events.TaskOOM{ContainerID: c.id})
	}
}

// timeOut ends a process whose time is up.
func (c *container) timeOut(p *process) {
	p.update(func(s *processState) { s.timedOut = true })
	c.end(p)
}

// end kills a process, at the cost of the sandbox if need be.
func (c *container) end(p *process) {
	if err := c.kill(context.Background(), p); err != nil && !awaitAll(execGrace, p) {
		log.L.WithError(err).Error("cannot enforce a timeout; ending the whole sandbox")
		c.sandbox.kill()
	}
}

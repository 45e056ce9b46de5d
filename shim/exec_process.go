package shim

import (
	"context"
	"errors"
	"time"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/spec"
)

// execProcess is a process that was added to a running container.
type execProcess struct {
	*process
	hardened *spec.Exec
	// guestPid is its pid inside the sandbox, set by the time that it runs.
	guestPid int
}

func (p *execProcess) launch(ctx context.Context) error {
	c, box := p.container, p.container.sandbox
	// First, since a client waits for its fifos to open and close, come what may.
	streams, err := p.openStreams(ctx)
	if err != nil {
		return err
	}
	if err := c.checkRunning(); err != nil {
		return err
	}
	if err := box.admit(p.hardened.Process.User.UID); err != nil {
		return err
	}
	running, err := box.runtime.Exec(ctx, c.id, runsc.ExecOptions{
		Process: p.hardened.Process, Stdio: streams.Child(), Sandbox: box.id, SandboxPid: box.process.Pid, Lifetime: box.alive,
	})
	if _, unloadable := errors.AsType[*runsc.LoadError](err); err != nil && !unloadable && c.endsSoon() {
		return c.checkRunning()
	} else if err != nil {
		return err
	}
	p.guestPid = running.GuestPid
	call := box.watcher.Exec(p.origin, p.hardened.Process.Args, running.GuestPid)
	p.update(func(s *processState) { s.pid, s.call = running.HostPid, call })
	go func() { p.finish(p.statusOf(<-running.Exited)) }()
	return nil
}

// openStreams also does what the client has asked of them so far.
func (p *execProcess) openStreams(ctx context.Context) (*stdio.Streams, error) {
	streams, err := stdio.Open(ctx, p.id, p.endpoints)
	if err != nil {
		return nil, err
	}
	if p.endpoints.Terminal {
		err = streams.NewTerminal()
	}
	p.update(func(s *processState) {
		s.streams = streams
		if s.inputClosed {
			streams.CloseInput()
		}
		if err == nil {
			err = streams.Resize(s.width, s.height)
		}
	})
	return streams, err
}

// statusOf reads the exit of the runsc that stands for the process.
func (p *execProcess) statusOf(exit reaper.Exit) int {
	box := p.container.sandbox
	switch {
	case exit.Signaled() && box.isAlive():
		// Only runsc was killed.
		p.update(func(s *processState) { s.lostRunsc = true })
		return wire.StatusKilled
	case exit.Code() == wire.StatusNotStarted && box.endsSoon():
		return wire.StatusKilled // 128 is runsc's own: it lost the sandbox
	}
	return exit.Code()
}

func (p *execProcess) started(pid uint32) {
	p.container.events.publish(runtime.TaskExecStartedEventTopic, &events.TaskExecStarted{ContainerID: p.container.id, ExecID: p.id, Pid: pid})
}

func (p *execProcess) deliver(ctx context.Context, signal unix.Signal, _ bool) error {
	return p.container.sandbox.runtime.SignalProcess(ctx, p.container.id, p.guestPid, signal)
}

func (p *execProcess) conclude(status int, _ time.Time) wire.Outcome {
	c, box, state := p.container, p.container.sandbox, p.state()
	bounded := p.timeout.Time > 0 && !p.hardened.KeepsBackground
	if state.running() && (bounded || state.doom != nil || state.lostRunsc) {
		if err := p.endTree(); err != nil && !box.endsSoon() {
			log.L.WithError(err).Error("cannot end all that a command started; ending the whole sandbox")
			box.killBecause(unresponsive)
		}
	}
	end := p.outcome(status)
	if c.isEnding() || status == wire.StatusKilled && end.Reason == wire.Exited && c.endsSoon() {
		end.ContainerEnd = c.ending()
		if status == wire.StatusKilled && end.Reason == wire.Exited {
			end.Reason, end.Detail = wire.Killed, "killed with its sandbox: "+end.ContainerEnd.Detail
		}
	}
	return end
}

func (p *execProcess) remove(*task.DeleteResponse) error {
	p.closeStreams()
	c := p.container
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.execs[p.id] == p.process {
		delete(c.execs, p.id)
	}
	return nil
}

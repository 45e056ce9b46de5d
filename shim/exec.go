package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/spec"
)

// Exec hardens a process for a running container. Start runs it.
func (s *service) Exec(ctx context.Context, r *task.ExecProcessRequest) (_ *emptypb.Empty, err error) {
	taken := alreadyExists("exec %q already exists", r.ExecID)
	if _, _, err := s.process(r.ID, r.ExecID); err == nil {
		return nil, taken
	}
	defer func() {
		if err != nil && !errors.Is(err, taken) { // that outcome would be taken for the other exec's
			s.events.publishFailure(ctx, r.ID, r.ExecID, err)
		}
	}()
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	if err := c.checkRunning(); err != nil {
		return nil, err
	}
	var asked specs.Process
	if err := json.Unmarshal(r.Spec.GetValue(), &asked); err != nil {
		return nil, fmt.Errorf("the exec's process is not valid: %w", err)
	}
	asked.Terminal = r.Terminal
	p := newProcess(r.ExecID, endpoints.Stdio{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal})
	p.origin = c.init.origin
	p.origin.Exec = r.ExecID
	// Engines copy the container's environment into an exec's. That must not
	// override the container's annotation.
	if own := spec.ProcessTrace(&asked); own != "" && own != spec.ProcessTrace(c.hardened.Spec.Process) {
		p.origin.Trace = own
	}
	if p.exec, err = c.hardened.HardenExec(&asked); err == nil {
		err = c.approve(ctx, p, p.exec.Process, p.exec.Changes)
	}
	if err != nil {
		c.trail.recordRefusal(p.origin, &asked, err)
		return nil, err
	}
	if size := asked.ConsoleSize; size != nil {
		p.current.width, p.current.height = uint16(size.Width), uint16(size.Height)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.execs[r.ExecID] != nil {
		return nil, taken
	}
	c.execs[r.ExecID] = p
	c.events.publish(runtime.TaskExecAddedEventTopic, &events.TaskExecAdded{ContainerID: c.id, ExecID: p.id})
	return empty, nil
}

func (c *container) checkRunning() error {
	switch {
	case c.init.state().stopped():
		return wrongState("cannot exec in a stopped state")
	case !c.init.state().running():
		return wrongState("container %q has not been started", c.id)
	case c.sandbox.paused.Load():
		return wrongState("container %q is paused; resume it first", c.id)
	}
	return nil
}

func (c *container) startExec(ctx context.Context, p *process) error {
	// First, since a client waits for its fifos to open and close, come what may.
	streams, err := stdio.Open(ctx, p.id, p.endpoints)
	if err != nil {
		return err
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
	if err != nil {
		return err
	}
	if err := c.checkRunning(); err != nil {
		return err
	}
	box := c.sandbox
	if err := box.admit(p.exec.Process.User.UID); err != nil {
		return err
	}
	running, err := box.runtime.Exec(ctx, c.id, runsc.ExecOptions{
		Process: p.exec.Process, Stdio: streams.Child(), OwnPIDNamespace: p.exec.Timeout > 0, Lifetime: box.alive,
	})
	if err != nil {
		return err
	}
	call := box.watcher.Exec(p.origin, p.exec.Process.Args, running.GuestPid)
	p.update(func(s *processState) { s.pid, s.guestPid, s.call = running.HostPid, running.GuestPid, call })
	go func() {
		exit := <-running.Exited
		status := exit.Code()
		if exit.Signaled() && box.isAlive() {
			// Only runsc was killed. The process must not run on with no owner.
			p.update(func(s *processState) { s.lostRunsc = true })
			status = wire.StatusKilled
			_ = box.runtime.SignalProcess(box.alive, c.id, running.GuestPid, unix.SIGKILL)
		} else if status == wire.StatusNotStarted && box.endsSoon() {
			status = wire.StatusKilled // 128 is runsc's own: it lost the sandbox
		}
		c.finish(p, status)
	}()
	return nil
}

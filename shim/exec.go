package shim

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/spec"
)

// Exec hardens a process for a running container. Start runs it.
func (s *service) Exec(ctx context.Context, r *task.ExecProcessRequest) (*emptypb.Empty, error) {
	// This error has no outcome, which would be taken for the other exec's.
	taken := alreadyExists("exec %q already exists", r.ExecID)
	if _, err := s.process(r.ID, r.ExecID); err == nil {
		return nil, taken
	}
	var p *process
	c, err := s.container(r.ID)
	if err == nil {
		c.keeping.gate.RLock()
		defer c.keeping.gate.RUnlock()
		p, err = c.newExec(ctx, r)
	}
	if err != nil {
		s.events.publishFailure(ctx, r.ID, r.ExecID, err)
		return nil, err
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

func (c *container) newExec(ctx context.Context, r *task.ExecProcessRequest) (*process, error) {
	if err := c.checkRunning(); err != nil {
		return nil, err
	}
	c.adoptCopies()
	var asked specs.Process
	if err := json.Unmarshal(r.Spec.GetValue(), &asked); err != nil {
		return nil, fmt.Errorf("the exec's process is not valid: %w", err)
	}
	asked.Terminal = r.Terminal
	p := newProcess(c, r.ExecID, endpoints.Stdio{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal})
	p.origin = c.init.origin
	p.origin.Exec = r.ExecID
	// Engines copy the container's environment into an exec's. That must not
	// override the container's annotation.
	if own := spec.ProcessTrace(&asked); own != "" && own != spec.ProcessTrace(c.hardened.Spec.Process) {
		p.origin.Trace = own
	}
	hardened, err := c.judgeExec(ctx, &asked, p.origin)
	if err != nil {
		c.trail.recordRefusal(p.origin, &asked, err)
		return nil, err
	}
	p.kind, p.timeout, p.noNotice = &execProcess{process: p, hardened: hardened}, execTimeout(hardened.Timeout), hardened.NoNotice
	if size := asked.ConsoleSize; size != nil {
		p.current.width, p.current.height = uint16(size.Width), uint16(size.Height)
	}
	return p, nil
}

func (c *container) judgeExec(ctx context.Context, asked *specs.Process, origin audit.Origin) (*spec.Exec, error) {
	hardened, err := c.hardened.HardenExec(asked)
	if err != nil {
		return nil, err
	}
	if reasons := c.approve(ctx, hardened.Process, audit.Record{Event: audit.Exec, Origin: origin, Changes: hardened.Changes}); reasons != nil {
		return nil, c.hardened.RefuseExec(reasons)
	}
	return hardened, nil
}

func (c *container) checkRunning() error {
	switch {
	case c.isEnding():
		return &codedError{codes.FailedPrecondition, &endedError{c.ending()}}
	case !c.init.state().running():
		return wrongState("start it first", "container %q has not been started", c.id)
	case c.sandbox.paused.Load():
		return wrongState("resume it first", "container %q is paused", c.id)
	}
	return nil
}

package shim

import (
	"context"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/api/types/runc/options"
	tasktypes "github.com/containerd/containerd/api/types/task"
	"github.com/containerd/typeurl/v2"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// State answers from memory, so it works whatever the sandbox is doing.
func (s *service) State(_ context.Context, r *task.StateRequest) (*task.StateResponse, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	state := p.state()
	if state.running() && p.container.sandbox.paused.Load() {
		state.status = tasktypes.Status_PAUSED
	}
	e := p.endpoints
	return &task.StateResponse{
		ID: p.id, ExecID: r.ExecID, Bundle: p.container.bundle, Pid: uint32(state.pid), Status: state.status,
		Stdin: e.Stdin, Stdout: e.Stdout, Stderr: e.Stderr, Terminal: e.Terminal,
		ExitStatus: uint32(state.exitStatus), ExitedAt: timestamppb.New(state.exitedAt),
	}, nil
}

// Wait returns when a process has stopped.
func (s *service) Wait(ctx context.Context, r *task.WaitRequest) (*task.WaitResponse, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	select {
	case <-p.exited:
		state := p.state()
		return &task.WaitResponse{ExitStatus: uint32(state.exitStatus), ExitedAt: timestamppb.New(state.exitedAt)}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Pids lists the host processes that stand for the container and its execs.
// The pids inside the sandbox mean nothing on the host, where clients use them.
func (s *service) Pids(_ context.Context, r *task.PidsRequest) (*task.PidsResponse, error) {
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	response := &task.PidsResponse{}
	if !c.init.state().stopped() {
		response.Processes = append(response.Processes, &tasktypes.ProcessInfo{Pid: uint32(c.sandbox.process.Pid)})
	}
	for _, p := range c.runningExecs() {
		details, err := typeurl.MarshalAnyToProto(&options.ProcessDetails{ExecID: p.id})
		if err != nil {
			return nil, err
		}
		response.Processes = append(response.Processes, &tasktypes.ProcessInfo{Pid: uint32(p.state().pid), Info: details})
	}
	return response, nil
}

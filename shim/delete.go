package shim

import (
	"context"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Delete removes a process that is not running.
func (s *service) Delete(ctx context.Context, r *task.DeleteRequest) (*task.DeleteResponse, error) {
	if _, err := s.container(r.ID); err != nil {
		s.awaitCreate() // containerd deletes what its client has given up creating
	}
	return s.delete(ctx, r)
}

func (s *service) awaitCreate() {
	s.creating.Lock()
	defer s.creating.Unlock()
}

func (s *service) delete(ctx context.Context, r *task.DeleteRequest) (*task.DeleteResponse, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	state := p.state()
	if state.created() {
		if err := p.kill(context.WithoutCancel(ctx), killed); err != nil {
			return nil, err
		}
	}
	if state.running() && state.doom == nil || !awaitAll(stopTimeout, p) {
		return nil, wrongState("kill it first", "%q is still running", p.id)
	}
	state = p.state()
	response := &task.DeleteResponse{Pid: uint32(state.pid), ExitStatus: uint32(state.exitStatus), ExitedAt: timestamppb.New(state.exitedAt)}

	if err := p.kind.remove(response); err != nil {
		return nil, err
	}
	if r.ExecID == "" {
		s.forget(p.container)
	}
	return response, nil
}

func (s *service) forget(c *container) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.containers[c.id] != c {
		return
	}
	if delete(s.containers, c.id); len(s.containers) == 0 {
		s.shutDownUnlessTold()
	}
}

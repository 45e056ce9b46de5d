package shim

import (
	"context"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/wire"
)

// ResizePty sets the size of a process's terminal.
func (s *service) ResizePty(ctx context.Context, r *task.ResizePtyRequest) (*emptypb.Empty, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	if r.ExecID != "" && r.Width == wire.DetachWidth {
		s.detach(ctx, r.ID, p)
		return empty, nil
	}
	p.update(func(s *processState) {
		if s.width, s.height = uint16(r.Width), uint16(r.Height); s.streams != nil {
			err = s.streams.Resize(s.width, s.height)
		}
	})
	return empty, err
}

// detach drops an exec's output from now on, and deletes it when it ends.
func (s *service) detach(ctx context.Context, containerID string, p *process) {
	p.lifeline.Swap(nil).release()
	p.update(func(s *processState) { s.detached = true })
	if streams := p.state().streams; streams != nil {
		streams.Detach()
	}
	go func() {
		<-p.exited
		_, _ = s.delete(ctx, &task.DeleteRequest{ID: containerID, ExecID: p.id}) // or it goes with its container
	}()
}

// CloseIO lets a process see the end of its input.
func (s *service) CloseIO(_ context.Context, r *task.CloseIORequest) (*emptypb.Empty, error) {
	p, err := s.process(r.ID, r.ExecID)
	if err != nil || !r.Stdin {
		return empty, err
	}
	p.update(func(s *processState) {
		if s.inputClosed = true; s.streams != nil {
			s.streams.CloseInput()
		}
	})
	return empty, nil
}

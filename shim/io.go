package shim

import (
	"context"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"google.golang.org/protobuf/types/known/emptypb"
)

// ResizePty sets the size of a process's terminal.
func (s *service) ResizePty(_ context.Context, r *task.ResizePtyRequest) (*emptypb.Empty, error) {
	_, p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	p.update(func(s *processState) {
		if s.width, s.height = uint16(r.Width), uint16(r.Height); s.streams != nil {
			err = s.streams.Resize(s.width, s.height)
		}
	})
	return empty, err
}

// CloseIO lets a process see the end of its input. Without Stdin, it says that
// an exec's client leaves for good: output is then dropped, and the exec is
// deleted when it ends.
func (s *service) CloseIO(ctx context.Context, r *task.CloseIORequest) (*emptypb.Empty, error) {
	_, p, err := s.process(r.ID, r.ExecID)
	if err == nil && !r.Stdin && r.ExecID != "" && p.state().streams != nil {
		p.state().streams.Detach()
		go func() {
			<-p.exited
			_, _ = s.delete(ctx, &task.DeleteRequest{ID: r.ID, ExecID: r.ExecID}) // or it goes with its container
		}()
	}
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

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

// CloseIO lets a process see the end of its input.
func (s *service) CloseIO(_ context.Context, r *task.CloseIORequest) (*emptypb.Empty, error) {
	_, p, err := s.process(r.ID, r.ExecID)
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

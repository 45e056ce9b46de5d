package task

import (
	"context"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/internal/wire"
)

// SetDeadline returns once the shim keeps it.
func (box *Container) SetDeadline(ctx context.Context, deadline wire.Deadline) error {
	if err := box.Wake(ctx); err != nil {
		return err
	}
	return box.withTask(ctx, func(ctx context.Context, task containerd.Task) error {
		return task.Update(ctx, func(_ context.Context, _ *containerd.Client, info *containerd.UpdateTaskInfo) error {
			info.Resources = &deadline
			return nil
		})
	})
}

// SetFrozen pauses the container, or resumes it, unless it is so already.
func (box *Container) SetFrozen(ctx context.Context, frozen bool) error {
	return box.withTask(ctx, func(ctx context.Context, task containerd.Task) error {
		change, goal := task.Resume, containerd.Running
		if frozen {
			change, goal = task.Pause, containerd.Paused
		}
		err := change(ctx)
		if status, _ := box.status(ctx); status == goal {
			return nil
		}
		return err
	})
}

func (box *Container) withTask(ctx context.Context, do func(context.Context, containerd.Task) error) error {
	ctx = box.client.scope(ctx)
	task, err := box.api.Task(ctx, nil)
	if err == nil {
		err = do(ctx, task)
	}
	switch {
	case errdefs.IsNotFound(err) || errdefs.IsFailedPrecondition(err):
		return notRunning(box.ID, nil)
	case err != nil:
		return box.client.explain(ctx, err)
	}
	return nil
}

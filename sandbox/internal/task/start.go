package task

import (
	"cmp"
	"context"
	"sync"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/internal/fault"
)

// Run starts the container's command. Remove must follow its end. created, if
// not nil, is called with the task's pid before anything runs.
func (box *Container) Run(ctx context.Context, stdio Stdio, created func(pid uint32)) (*Process, error) {
	ctx = box.client.scope(ctx)
	return box.newProcess(ctx, box.ID).start(ctx, box.claim.dir.Name(), stdio, func(step context.Context, streams cio.Creator) (containerd.Process, error) {
		var task containerd.Task
		err := box.whileOurs(step, func() (err error) {
			task, err = box.api.NewTask(step, streams)
			return err
		})
		if err == nil && created != nil {
			created(task.Pid())
		}
		if size := stdio.Terminal; err == nil && size != nil {
			_ = task.Resize(ctx, uint32(size.Width), uint32(size.Height)) // the start tells of any fault
		}
		return task, err
	})
}

// Launch starts the container's command with no streams. Keep or Remove must follow.
func (box *Container) Launch(ctx context.Context) error {
	ctx = box.client.scope(ctx)
	watch := box.watch(ctx, box.ID)
	defer watch.stop()
	step, cancel := uninterrupted(ctx)
	defer cancel()
	err := box.whileOurs(step, func() error {
		task, err := box.api.NewTask(step, cio.NullIO)
		if err != nil {
			return err
		}
		return task.Start(step)
	})
	if err == nil {
		return ctx.Err()
	}
	end, err := watch.failure(ctx, err)
	return cmp.Or(err, fault.Refusef("", "%s", end.Detail))
}

// Keep lets a launched container outlive its caller.
func (box *Container) Keep() {
	box.claim.release(nil)
	box.claim = nil
}

// exec is Exec for a container that runs.
func (box *Container) exec(ctx context.Context, args, env []string, dir string, stdio Stdio) (*Process, error) {
	c, id := box.client, newToken()
	ctx = c.scope(ctx)
	p := box.newProcess(ctx, id)
	c.sweepBeside()
	task, spec, err := box.running(ctx)
	if err == nil {
		err = oci.WithEnv(env)(ctx, nil, nil, spec)
	}
	if err == nil {
		p.claim, err = c.newClaim(box.ID, id)
	}
	if err != nil {
		return nil, p.finish(ctx, End{}, err)
	}
	asked := spec.Process
	asked.Args, asked.Cwd, asked.Terminal, asked.ConsoleSize = args, cmp.Or(dir, asked.Cwd), stdio.Terminal != nil, stdio.Terminal
	nameTerminal(asked)
	return p.start(ctx, p.claim.dir.Name(), stdio, func(step context.Context, streams cio.Creator) (containerd.Process, error) {
		return task.Exec(step, id, asked, streams)
	})
}

func (box *Container) running(ctx context.Context) (task containerd.Task, spec *oci.Spec, err error) {
	var asking sync.WaitGroup
	var taskErr, specErr error
	asking.Go(func() { task, taskErr = box.api.Task(ctx, nil) })
	asking.Go(func() { spec, specErr = box.api.Spec(ctx) })
	status, err := box.status(ctx)
	asking.Wait()
	switch {
	case errdefs.IsDeadlineExceeded(err) && ctx.Err() == nil:
		return nil, nil, fault.Failf("try again, or see containerd's log", "the shim of the sandbox %s does not answer", box.ID)
	case err != nil:
		return nil, nil, box.client.explain(ctx, err)
	case status == containerd.Stopped:
		return nil, nil, notRunning(box.ID, box.ending(ctx))
	case status != containerd.Running:
		return nil, nil, notRunning(box.ID, nil)
	}
	if err = cmp.Or(taskErr, specErr); errdefs.IsNotFound(err) {
		return nil, nil, notRunning(box.ID, nil)
	} else if err != nil {
		return nil, nil, box.client.explain(ctx, err)
	}
	return task, spec, nil
}

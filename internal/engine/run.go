package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
)

// Run runs the container's command to its end, or ctx's. Remove must follow.
// created, if not nil, is called with the task's pid before anything runs.
func (box *Container) Run(ctx context.Context, stdio Stdio, created func(pid uint32)) (End, error) {
	ctx = box.client.scope(ctx)
	if ctx.Err() != nil {
		return End{}, ctx.Err()
	}
	streams, err := openStreams(box.claim.dir.Name(), stdio)
	if err != nil {
		return End{}, err
	}
	defer streams.close()
	watch := box.watch(ctx, box.ID)
	defer watch.stop()
	step, cancel := uninterrupted(ctx)
	defer cancel()
	task, err := box.api.NewTask(step, streams.creator)
	if err != nil {
		return End{}, box.client.explain(ctx, err)
	}
	if created != nil {
		created(task.Pid())
	}
	if size := stdio.Size(); size != nil {
		_ = task.Resize(ctx, uint32(size.Width), uint32(size.Height)) // the start tells of any fault
	}
	return box.attend(ctx, task, streams, watch)
}

// Launch starts the container's command, and leaves it running.
func (box *Container) Launch(ctx context.Context) error {
	step, cancel := uninterrupted(box.client.scope(ctx))
	defer cancel()
	task, err := box.api.NewTask(step, cio.NullIO)
	if err == nil {
		err = task.Start(step)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return box.client.explain(ctx, err)
	}
	box.claim.release(nil)
	box.claim = nil
	return nil
}

// Exec runs a command in the running container, to its end or ctx's. env adds
// to the container's environment, and an empty dir is the container's.
func (box *Container) Exec(ctx context.Context, args, env []string, dir string, stdio Stdio) (End, error) {
	c := box.client
	ctx = c.scope(ctx)
	c.sweep(ctx)
	task, status, err := loadTask(ctx, box.api)
	if err != nil {
		return End{}, c.explain(ctx, err)
	}
	if status != containerd.Running {
		return End{}, fault.Refusef("start another; it may have been idle too long, or see 'bellglass why "+box.ID+"'", "the sandbox %s is not running", box.ID)
	}
	spec, err := box.api.Spec(ctx)
	if err != nil {
		return End{}, c.explain(ctx, err)
	}
	if err := oci.WithEnv(env)(ctx, nil, nil, spec); err != nil {
		return End{}, err
	}
	asked := spec.Process
	asked.Args, asked.Cwd, asked.Terminal, asked.ConsoleSize = args, cmp.Or(dir, asked.Cwd), stdio.Terminal, stdio.Size()
	return box.exec(ctx, task, asked, stdio)
}

func (box *Container) exec(ctx context.Context, task containerd.Task, asked *specs.Process, stdio Stdio) (End, error) {
	claim, err := box.client.newClaim(box.ID, newToken())
	if err != nil {
		return End{}, err
	}
	var cleanupErr error
	defer func() { claim.release(cleanupErr) }()
	streams, err := openStreams(claim.dir.Name(), stdio)
	if err != nil {
		return End{}, err
	}
	defer streams.close()
	watch := box.watch(ctx, claim.token)
	defer watch.stop()
	step, cancel := uninterrupted(ctx)
	defer cancel()
	process, err := task.Exec(step, claim.token, asked, streams.creator)
	if err != nil {
		return End{}, box.client.explain(ctx, err)
	}
	end, err := box.attend(ctx, process, streams, watch)

	patience := stepTimeout
	if streams.heldOpen.Load() {
		// The shim would wait seconds more for the stream, and finishes without us.
		patience = 250 * time.Millisecond
	}
	cleanup, cancelCleanup := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancelCleanup()
	if cleanupErr = destroy(cleanup, process); streams.heldOpen.Load() && errors.Is(cleanup.Err(), context.DeadlineExceeded) {
		cleanupErr = nil
	}
	return end, err
}

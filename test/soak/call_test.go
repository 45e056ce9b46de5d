//go:build e2e

package soak

import (
	"context"
	"errors"
	"fmt"
	"strings"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/test/harness"
)

const statusKilled = 137

// An ending is all that a client learns of a process.
type ending struct {
	stdout, stderr string
	status         uint32
}

func (e ending) String() string {
	return fmt.Sprintf("status %d, %d bytes of output (%.40q), stderr %.300q", e.status, len(e.stdout), e.stdout, e.stderr)
}

// A job is a script whose ending is known.
type job struct {
	id, script string
	want       ending
}

// newJob prints up to about 200 KiB, which is more than the pipes hold.
func (r *rig) newJob() job {
	j := job{id: r.newID()}
	first, lines := r.random.IntN(1e6), r.random.IntN(1<<r.random.IntN(16))
	var output strings.Builder
	for n := first; n <= first+lines; n++ {
		fmt.Fprintln(&output, n)
	}
	j.want = ending{stdout: output.String(), stderr: j.id + "\n", status: r.random.Uint32N(126)}
	j.script = fmt.Sprintf("seq %d %d; echo %s >&2; exit %d", first, first+lines, j.id, j.want.status)
	return j
}

func (j job) judge(got ending, err error) error {
	if err == nil && got != j.want {
		err = fmt.Errorf("got %v, want %v", got, j.want)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", j.id, err)
	}
	return nil
}

func (r *rig) define(ctx context.Context, id, script string, options ...oci.SpecOpts) (containerd.Container, error) {
	return r.client.NewContainer(ctx, id, containerd.WithRuntime(harness.Bellglass, nil), containerd.WithNewSnapshot(id, r.image),
		containerd.WithNewSpec(append(options, oci.WithDefaultPathEnv, oci.WithProcessArgs("sh", "-c", script))...))
}

// container defines one outside any fault, which is to strike the shim's work.
func (r *rig) container(id, script string, options ...oci.SpecOpts) containerd.Container {
	r.t.Helper()
	ctx, cancel := r.context()
	defer cancel()
	container, err := r.define(ctx, id, script, options...)
	r.check(err)
	return container
}

// detach starts a script whose output goes nowhere.
func (r *rig) detach(script string, options ...oci.SpecOpts) (containerd.Container, containerd.Task) {
	r.t.Helper()
	container := r.container(r.newID(), script, options...)
	ctx, cancel := r.context()
	defer cancel()
	task, err := container.NewTask(ctx, cio.NullIO)
	r.check(err)
	r.check(task.Start(ctx))
	return container, task
}

// run takes a container through its whole life.
func (r *rig) run(ctx context.Context, container containerd.Container) (ending, error) {
	return r.drive(ctx, func(streams cio.Creator) (containerd.Process, error) { return container.NewTask(ctx, streams) })
}

// exec takes an exec through its whole life.
func (r *rig) exec(ctx context.Context, task containerd.Task, id, script string) (ending, error) {
	process := &specs.Process{Args: []string{"sh", "-c", script}, Env: []string{"PATH=/bin:/usr/bin"}, Cwd: "/"}
	return r.drive(ctx, func(streams cio.Creator) (containerd.Process, error) { return task.Exec(ctx, id, process, streams) })
}

func (r *rig) drive(ctx context.Context, create func(cio.Creator) (containerd.Process, error)) (got ending, err error) {
	var stdout, stderr harness.Buffer
	defer func() { got.stdout, got.stderr = stdout.String(), stderr.String() }()
	process, err := create(cio.NewCreator(cio.WithStreams(nil, &stdout, &stderr), cio.WithFIFODir(r.Dir)))
	if err != nil {
		return got, fmt.Errorf("create: %w", err)
	}
	defer func() { _ = process.IO().Close() }()
	exited, err := process.Wait(ctx)
	if err == nil {
		err = process.Start(ctx)
	}
	if err != nil {
		return got, fmt.Errorf("start: %w", err)
	}
	if got.status, _, err = (<-exited).Result(); err != nil {
		return got, fmt.Errorf("wait: %w", err)
	}
	// Delete would cut off output that is still on its way.
	drained := make(chan struct{})
	go func() {
		process.IO().Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
		return got, fmt.Errorf("the output did not end: %w", ctx.Err())
	}
	if _, err := process.Delete(ctx); err != nil {
		return got, fmt.Errorf("delete: %w", err)
	}
	return got, nil
}

// remove does what `rm --force` does. It tries again, as kubelet would, since
// containerd may be cleaning up after a fault at the same time.
func (r *rig) remove(container containerd.Container) error {
	ctx, cancel := r.context()
	defer cancel()
	return harness.Await(patience, func() error {
		task, err := container.Task(ctx, nil)
		if err == nil {
			_, err = task.Delete(ctx, containerd.WithProcessKill)
		}
		if err == nil || errdefs.IsNotFound(err) {
			err = container.Delete(ctx, containerd.WithSnapshotCleanup)
		}
		if err != nil && !errdefs.IsNotFound(err) {
			return errors.Join(errors.New("remove "+container.ID()), err)
		}
		return nil
	})
}

// wantWorking runs a job in a new sandbox.
func (r *rig) wantWorking() {
	r.t.Helper()
	j := r.newJob()
	container := r.container(j.id, j.script)
	ctx, cancel := r.context()
	defer cancel()
	r.check(j.judge(r.run(ctx, container)))
	r.check(r.remove(container))
}

// wantAnswering runs a job in a sandbox that exists.
func (r *rig) wantAnswering(task containerd.Task) {
	r.t.Helper()
	j := r.newJob()
	ctx, cancel := r.context()
	defer cancel()
	r.check(j.judge(r.exec(ctx, task, j.id, j.script)))
}

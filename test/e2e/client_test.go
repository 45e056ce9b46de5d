//go:build e2e

package e2e

import (
	"context"
	"testing"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/protobuf/proto"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// An api makes single task calls, which ctr and nerdctl make only in groups.
type api struct {
	*containerd.Client
	bed harness.Bed
	ctx context.Context
	// options are the runtime options of the containers that it defines.
	options proto.Message
}

func newAPI(t *testing.T, b harness.Bed) api {
	t.Helper()
	client, err := containerd.New(b.Path(harness.Address))
	assert.NoError(t, err)
	// Not t.Context, which ends before the cleanups that need it.
	ctx, cancel := context.WithTimeout(namespaces.WithNamespace(context.Background(), namespaces.Default), 2*harness.DefaultTimeout)
	t.Cleanup(func() {
		cancel()
		_ = client.Close()
	})
	return api{Client: client, bed: b, ctx: ctx}
}

// container defines a busybox container that runs a script.
func (a api) container(t *testing.T, id, script string, options ...oci.SpecOpts) containerd.Container {
	t.Helper()
	image, err := a.GetImage(a.ctx, busybox)
	assert.NoError(t, err)
	container, err := a.NewContainer(a.ctx, id,
		containerd.WithRuntime(a.bed.Runtime, a.options),
		containerd.WithNewSnapshot(id, image),
		containerd.WithNewSpec(append([]oci.SpecOpts{oci.WithDefaultPathEnv, oci.WithProcessArgs("sh", "-c", script)}, options...)...))
	assert.NoError(t, err)
	return container
}

// create creates a task, which is removed when the test ends.
func (a api) create(t *testing.T, container containerd.Container, io cio.Creator, options ...containerd.NewTaskOpts) containerd.Task {
	t.Helper()
	task, err := container.NewTask(a.ctx, io, options...)
	assert.NoError(t, err)
	t.Cleanup(func() {
		if _, err := container.Task(a.ctx, nil); err == nil {
			_, err = task.Delete(a.ctx, containerd.WithProcessKill)
			assert.NoError(t, err)
		}
	})
	return task
}

// running starts a task that waits for execs.
func (a api) running(t *testing.T, id string, options ...oci.SpecOpts) containerd.Task {
	t.Helper()
	task := a.create(t, a.container(t, id, "exec sleep 3600", options...), cio.NullIO)
	assert.NoError(t, task.Start(a.ctx))
	return task
}

// exec adds a process that runs a script.
func (a api) exec(t *testing.T, task containerd.Task, id, script string, io cio.Creator) containerd.Process {
	t.Helper()
	process, err := task.Exec(a.ctx, id, &specs.Process{Args: []string{"sh", "-c", script}, Env: []string{"PATH=/bin:/usr/bin"}, Cwd: "/"}, io)
	assert.NoError(t, err)
	return process
}

// fifos joins a process to streams, through fifos that the shim can see.
func (a api) fifos(options ...cio.Opt) cio.Creator {
	return cio.NewCreator(append(options, cio.WithFIFODir(a.bed.Dir))...)
}

// wait returns a process's exit status.
func (a api) wait(t *testing.T, process containerd.Process) uint32 {
	t.Helper()
	exited, err := process.Wait(a.ctx)
	assert.NoError(t, err)
	status, _, err := (<-exited).Result()
	assert.NoError(t, err)
	return status
}

// finish starts a process, waits for it, deletes it and returns its exit status.
func (a api) finish(t *testing.T, process containerd.Process) uint32 {
	t.Helper()
	assert.NoError(t, process.Start(a.ctx))
	return a.collect(t, process)
}

// collect waits for a process, deletes it and returns its exit status.
func (a api) collect(t *testing.T, process containerd.Process) uint32 {
	t.Helper()
	status := a.wait(t, process)
	// Delete would cut off output that is still on its way.
	drained := make(chan struct{})
	go func() {
		process.IO().Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(time.Minute):
		t.Fatal("the output did not end when the process did")
	}
	deleted, err := process.Delete(a.ctx)
	assert.NoError(t, err)
	assert.Equal(t, "the status from Delete", deleted.ExitCode(), status)
	return status
}

func (a api) wantState(t *testing.T, process containerd.Process, want containerd.ProcessStatus) {
	t.Helper()
	state, err := process.Status(a.ctx)
	assert.NoError(t, err)
	assert.Equal(t, "the state", state.Status, want)
}

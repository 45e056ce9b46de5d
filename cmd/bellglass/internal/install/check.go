package install

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/oci"

	"github.com/bellglass/bellglass/internal/wire"
)

const checkTimeout = 2 * time.Minute

// checkSandbox runs the probe under the given shim. It needs no image and no
// handler, so a machine that cannot run sandboxes is found out before its
// containerd is reconfigured or restarted.
func (p *plan) checkSandbox(ctx context.Context, shim string, programs release) error {
	if !p.daemon.Running {
		return errors.New("--check needs a running containerd: start it, or name its socket with --address")
	}
	if programs[probeName] == nil {
		return fmt.Errorf("--check needs %s beside %s", probeName, wire.ShimProgram)
	}
	// Not in /tmp, which containerd may see differently or forbid programs in.
	if err := p.mkdirAll(p.stateDir); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(p.stateDir, "check-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	rootfs := filepath.Join(dir, "rootfs")
	if err := new(journal).mkdirAll(rootfs); err != nil {
		return err
	}
	if err := create(filepath.Join(rootfs, probeName), programs.reader(probeName), 0o755); err != nil {
		return err
	}

	status, output, err := p.runProbe(ctx, shim, rootfs, dir)
	if err != nil {
		return lines("a sandbox does not start on this machine:\n" + err.Error())
	}
	if status != 0 {
		return lines(fmt.Sprintf("the probe ended with status %d inside a sandbox:\n%s", status, output))
	}
	return nil
}

func (p *plan) runProbe(ctx context.Context, shim, rootfs, fifoDir string) (status uint32, output string, err error) {
	// Cleaning up must outlast an interrupt.
	cleanup, cancelCleanup := context.WithTimeout(namespaces.WithNamespace(context.WithoutCancel(ctx), namespaces.Default), 2*checkTimeout)
	defer cancelCleanup()
	ctx, cancel := context.WithTimeout(namespaces.WithNamespace(ctx, namespaces.Default), checkTimeout)
	defer cancel()

	client, err := containerd.New(p.daemon.Address)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = client.Close() }()
	id := "bellglass-check-" + strings.ToLower(rand.Text()[:8])
	container, err := client.NewContainer(ctx, id, containerd.WithRuntime(shim, nil),
		containerd.WithNewSpec(oci.WithProcessArgs("/"+probeName), oci.WithCgroup("/"+id)))
	if err != nil {
		return 0, "", err
	}
	defer func() { err = errors.Join(err, container.Delete(cleanup)) }()

	var stdout, stderr bytes.Buffer
	task, err := container.NewTask(ctx, cio.NewCreator(cio.WithStreams(nil, &stdout, &stderr), cio.WithFIFODir(fifoDir)),
		containerd.WithRootFS([]mount.Mount{{Type: "bind", Source: rootfs, Options: []string{"rbind"}}}))
	if err != nil {
		return 0, "", err
	}
	status, err = runToEnd(ctx, task)
	if err == nil {
		task.IO().Wait()
	}
	if _, deleteErr := task.Delete(cleanup, containerd.WithProcessKill); err != nil || deleteErr != nil {
		return 0, "", errors.Join(err, deleteErr)
	}
	return status, stdout.String() + stderr.String(), nil
}

func runToEnd(ctx context.Context, task containerd.Task) (uint32, error) {
	exited, err := task.Wait(ctx)
	if err != nil {
		return 0, err
	}
	if err := task.Start(ctx); err != nil {
		return 0, err
	}
	status, _, err := (<-exited).Result()
	return status, err
}

package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/errdefs"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
)

// The labels of our containers.
const (
	labelKind  = "io.bellglass.kind"
	labelClaim = "io.bellglass.claim"
	// labelVolume is followed by a volume's name.
	labelVolume = "io.bellglass.volume."
)

func kindOf(kept bool) string {
	if kept {
		return "start"
	}
	return "run"
}

// stepTimeout bounds a call that an interrupt must not cut short. The shim
// allows a sandbox two minutes to boot.
const stepTimeout = 3 * time.Minute

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
}

// Container is a container that Create has made, now or in an earlier call.
type Container struct {
	ID string
	// User is the one asked of the shim. Like image, only Create sets it.
	User specs.User

	image  ocispec.ImageConfig
	client *Client
	api    containerd.Container
	labels map[string]string
	// claim is held from Create until Keep or Remove.
	claim *claim
}

func (c *Client) load(ctx context.Context, id string) (*Container, error) {
	api, err := c.api.LoadContainer(ctx, id)
	if err != nil {
		return nil, err
	}
	info, err := api.Info(ctx, containerd.WithoutRefreshedMetadata)
	return &Container{ID: id, client: c, api: api, labels: info.Labels}, err
}

// Load finds one of our containers. It never returns anyone else's.
func (c *Client) Load(ctx context.Context, id string) (*Container, error) {
	ctx = c.scope(ctx)
	box, err := c.load(ctx, id)
	switch {
	case errdefs.IsNotFound(err) || errdefs.IsInvalidArgument(err) || err == nil && box.labels[labelKind] == "":
		return nil, fault.Refusef("see 'bellglass ps'; an idle sandbox ends by itself", "there is no sandbox %q", id)
	case err != nil:
		return nil, c.explain(ctx, err)
	}
	return box, nil
}

// Summary is a container's line in a list.
type Summary struct {
	ID, Image string
	Created   time.Time
	Kept      bool
	// Status is empty for a container that has no task.
	Status containerd.ProcessStatus
}

// List returns our containers, oldest first.
func (c *Client) List(ctx context.Context) ([]Summary, error) {
	ctx = c.scope(ctx)
	c.sweep(ctx)
	all, err := c.api.Containers(ctx, fmt.Sprintf("labels.%q", labelKind))
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	var summaries []Summary
	for _, api := range all {
		info, err := api.Info(ctx, containerd.WithoutRefreshedMetadata)
		if err != nil {
			return nil, c.explain(ctx, err)
		}
		summary := Summary{ID: info.ID, Image: info.Image, Created: info.CreatedAt, Kept: info.Labels[labelKind] == kindOf(true)}
		if _, summary.Status, err = loadTask(ctx, api); err != nil {
			return nil, c.explain(ctx, err)
		}
		summaries = append(summaries, summary)
	}
	slices.SortFunc(summaries, func(a, b Summary) int { return a.Created.Compare(b.Created) })
	return summaries, nil
}

// UsersOf returns the IDs of the containers that mount a volume.
func (c *Client) UsersOf(ctx context.Context, volume string) ([]string, error) {
	ctx = c.scope(ctx)
	c.sweep(ctx)
	all, err := c.api.Containers(ctx, fmt.Sprintf("labels.%q", labelVolume+volume))
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	ids := make([]string, len(all))
	for i, container := range all {
		ids[i] = container.ID()
	}
	return ids, nil
}

// loadTask returns nothing for a container that has no task.
func loadTask(ctx context.Context, container containerd.Container) (containerd.Task, containerd.ProcessStatus, error) {
	var status containerd.Status
	task, err := container.Task(ctx, nil)
	if err == nil {
		status, err = task.Status(ctx)
	}
	if err != nil {
		return nil, "", ignoreNotFound(err)
	}
	return task, status.Status, nil
}

// RemoveEnded removes the kept sandboxes that have ended. Their scratch has
// gone with them, but each still has a shim, a snapshot and a name.
func (c *Client) RemoveEnded(ctx context.Context) error {
	all, err := c.List(ctx)
	for _, s := range all {
		// Without a task it is either being made, or from before a reboot.
		if s.Kept && (s.Status == containerd.Stopped || s.Status == "" && time.Since(s.Created) > stepTimeout) {
			if box, err := c.Load(ctx, s.ID); err == nil {
				_ = box.Remove(ctx) // it stays in the list, where 'rm' tells why
			}
		}
	}
	return err
}

// Remove ends the container and deletes it, even if ctx has ended.
func (box *Container) Remove(ctx context.Context) (err error) {
	ctx, cancel := uninterrupted(box.client.scope(ctx))
	defer cancel()
	if box.claim != nil {
		defer func() { box.claim.release(err) }()
	}
	task, err := box.api.Task(ctx, nil)
	if err == nil {
		err = destroy(ctx, task)
	}
	if ignoreNotFound(err) == nil {
		err = box.api.Delete(ctx, containerd.WithSnapshotCleanup)
	}
	if ignoreNotFound(err) != nil {
		return fault.Failf("run 'bellglass rm "+box.ID+"' later", "cannot remove the sandbox %s: %w", box.ID, err)
	}
	return nil
}

func (box *Container) removeExec(ctx context.Context, id string) error {
	task, err := box.api.Task(ctx, nil)
	if err != nil {
		return ignoreNotFound(err)
	}
	process, err := task.LoadProcess(ctx, id, nil)
	if err != nil {
		return ignoreNotFound(err)
	}
	return destroy(ctx, process)
}

// destroy deletes a task or an exec, in whatever state it is.
func destroy(ctx context.Context, process containerd.Process) error {
	if _, err := process.Delete(ctx); !errdefs.IsFailedPrecondition(err) {
		return ignoreNotFound(err)
	}
	exited, err := process.Wait(ctx)
	if err == nil {
		err = ignoreNotFound(process.Kill(ctx, syscall.SIGKILL))
	}
	if err != nil {
		return err
	}
	<-exited
	_, err = process.Delete(ctx)
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, errdefs.ErrNotFound) {
		return nil
	}
	return err
}

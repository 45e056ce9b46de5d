package task

import (
	"context"
	"errors"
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
	labelPorts = "io.bellglass.published"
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
	// imageName and created are those of a container that was loaded.
	imageName string
	created   time.Time
	// claim is held from Create until Keep or Remove.
	claim *claim
}

func (c *Client) load(ctx context.Context, id string) (*Container, error) {
	api, err := c.api.LoadContainer(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.wrap(ctx, api)
}

func (c *Client) wrap(ctx context.Context, api containerd.Container) (*Container, error) {
	info, err := api.Info(ctx, containerd.WithoutRefreshedMetadata)
	return &Container{ID: info.ID, client: c, api: api, labels: info.Labels, imageName: info.Image, created: info.CreatedAt}, err
}

// Load finds one of our containers. It never returns anyone else's.
func (c *Client) Load(ctx context.Context, id string) (*Container, error) {
	ctx = c.scope(ctx)
	box, err := c.load(ctx, id)
	switch {
	case errdefs.IsNotFound(err) || errdefs.IsInvalidArgument(err) || err == nil && box.labels[labelKind] == "":
		return nil, fault.Refusef("see 'bellglass ps'; 'bellglass why' tells of one that has ended", "there is no sandbox %q", id)
	case err != nil:
		return nil, c.explain(ctx, err)
	}
	return box, nil
}

// Remove ends the container and deletes it, even if ctx has ended.
func (box *Container) Remove(ctx context.Context) (err error) {
	ctx, cancel := uninterrupted(box.client.scope(ctx))
	defer cancel()
	if box.claim != nil {
		defer func() { box.claim.release(err) }()
	}
	remove := func() error {
		task, err := box.api.Task(ctx, nil)
		if err == nil {
			err = destroy(ctx, task)
		}
		if ignoreNotFound(err) == nil {
			err = box.dropSuspension(ctx)
		}
		if err == nil {
			err = box.api.Delete(ctx, containerd.WithSnapshotCleanup)
		}
		return err
	}
	// A call fails if its shim leaves just then, as it does when another caller removes it too.
	if err = ignoreNotFound(box.whileOurs(ctx, remove)); err != nil && !errdefs.IsUnavailable(err) {
		err = ignoreNotFound(box.whileOurs(ctx, remove))
	}
	if err != nil {
		return fault.Failf("run 'bellglass rm "+box.ID+"' later", "cannot remove the sandbox %s: %w", box.ID, err)
	}
	return nil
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

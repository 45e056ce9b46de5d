package task

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/errdefs/pkg/errgrpc"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// answerTimeout is how long a shim may take to tell its state. It is containerd's own limit.
const answerTimeout = 2 * time.Second

// Summary is a container's line in a list.
type Summary struct {
	ID, Image string
	Created   time.Time
	// Status is Created while it is being made, and Unknown if its shim does not answer.
	Status containerd.ProcessStatus
	// Ending may come with Stopped.
	Ending *wire.Ending
	Ports  []string
}

// List returns our containers, oldest first.
func (c *Client) List(ctx context.Context) ([]Summary, error) {
	ctx = c.scope(ctx)
	c.sweep(ctx, "")
	all, err := c.lasting(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(all))
	var asking sync.WaitGroup
	for i, box := range all {
		asking.Go(func() { summaries[i] = box.summary(ctx) })
	}
	asking.Wait()
	slices.SortFunc(summaries, func(a, b Summary) int { return a.Created.Compare(b.Created) })
	return summaries, ctx.Err()
}

func (box *Container) summary(ctx context.Context) Summary {
	s := Summary{ID: box.ID, Image: box.imageName, Created: box.created, Ports: strings.Fields(box.labels[labelPorts])}
	switch status, err := box.status(ctx); {
	case err != nil:
		s.Status = containerd.Unknown
	case (status == containerd.Stopped || status == "") && box.hasImage():
		s.Status = Suspended
	case status == containerd.Stopped:
		s.Status, s.Ending = status, box.ending(ctx)
	case status != "":
		s.Status = status
	case box.isClaimed():
		s.Status = containerd.Created
	default:
		s.Status = containerd.Stopped
	}
	return s
}

func (box *Container) isClaimed() bool {
	dir, err := box.client.claimsDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, claimName(box.ID, box.labels[labelClaim])))
	}
	return err == nil
}

// UsersOf returns the IDs of the containers that mount a volume.
func (c *Client) UsersOf(ctx context.Context, volume string) ([]string, error) {
	ctx = c.scope(ctx)
	c.sweep(ctx, "")
	all, err := c.containers(ctx, labelVolume+volume)
	ids := make([]string, len(all))
	for i, box := range all {
		ids[i] = box.ID
	}
	return ids, err
}

// containers returns those that have a label.
func (c *Client) containers(ctx context.Context, label string) ([]*Container, error) {
	found, err := c.api.Containers(ctx, fmt.Sprintf("labels.%q", label))
	all := make([]*Container, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		all[i], err = c.wrap(ctx, found[i])
	}
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return all, nil
}

// status is empty for a container that has no task.
func (box *Container) status(ctx context.Context) (containerd.ProcessStatus, error) {
	answer, err := box.client.api.TaskService().Get(ctx, &tasks.GetRequest{ContainerID: box.ID})
	if err != nil {
		return "", ignoreNotFound(errgrpc.ToNative(err))
	}
	return containerd.ProcessStatus(strings.ToLower(answer.Process.Status.String())), nil
}

// IsRunning looks even if ctx has ended. It is false where it cannot tell.
func (c *Client) IsRunning(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.scope(ctx)), 2*answerTimeout)
	defer cancel()
	box, err := c.Load(ctx, id)
	if err != nil {
		return false
	}
	status, _ := box.status(ctx)
	return status == containerd.Running
}

// ending asks the shim why a stopped container ended. containerd has no call for
// that, but the shim says it when it turns an exec down.
func (box *Container) ending(ctx context.Context) *wire.Ending {
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	id := newToken()
	watch := box.watch(ctx, id)
	defer watch.stop()
	task, err := box.api.Task(ctx, nil)
	if err != nil {
		return nil
	}
	_, _ = task.Exec(ctx, id, &specs.Process{}, cio.NullIO) // with no program, it always fails
	if outcome := watch.flush(ctx); outcome != nil {
		return outcome.ContainerEnd
	}
	return nil
}

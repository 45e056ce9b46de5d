package catalog

import (
	"context"
	"time"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	snapshots "github.com/containerd/containerd/api/services/snapshots/v1"
	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// removalPatience allows for much scratch on a slow disk, and for a restart of containerd.
const removalPatience = 3 * time.Minute

// Remove has containerd delete the container's stopped task, its snapshot and its record.
func (c Catalog) Remove() bool {
	for deadline := time.Now().Add(removalPatience); ; time.Sleep(500 * time.Millisecond) {
		if err := c.askWithin(time.Until(deadline), remove); status.Code(err) != codes.Unavailable {
			return isGone(err)
		}
	}
}

func remove(ctx context.Context, conn *grpc.ClientConn, container *containers.Container) error {
	_, err := tasks.NewTasksClient(conn).Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: container.GetID()})
	if key := container.GetSnapshotKey(); isGone(err) && key != "" {
		_, err = snapshots.NewSnapshotsClient(conn).Remove(ctx, &snapshots.RemoveSnapshotRequest{Snapshotter: container.GetSnapshotter(), Key: key})
	}
	if isGone(err) {
		_, err = containers.NewContainersClient(conn).Delete(ctx, &containers.DeleteContainerRequest{ID: container.GetID()})
	}
	return err
}

func isGone(err error) bool { return err == nil || status.Code(err) == codes.NotFound }

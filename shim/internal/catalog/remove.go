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

// removalPatience allows for much scratch on a slow disk.
const removalPatience = 3 * time.Minute

// Remove has containerd delete the container's stopped task, its snapshot and its record.
func (c Catalog) Remove() bool {
	return c.askWithin(removalPatience, func(ctx context.Context, conn *grpc.ClientConn, container *containers.Container) error {
		_, err := tasks.NewTasksClient(conn).Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: c.Container})
		if isGone(err) && container.GetSnapshotKey() != "" {
			_, err = snapshots.NewSnapshotsClient(conn).Remove(ctx, &snapshots.RemoveSnapshotRequest{Snapshotter: container.GetSnapshotter(), Key: container.GetSnapshotKey()})
		}
		if isGone(err) {
			_, err = containers.NewContainersClient(conn).Delete(ctx, &containers.DeleteContainerRequest{ID: c.Container})
		}
		return err
	})
}

func isGone(err error) bool { return err == nil || status.Code(err) == codes.NotFound }

package catalog

import (
	"context"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	"google.golang.org/grpc"
)

// DeleteTask has containerd delete the container's stopped task, and so end its shim.
func (c Catalog) DeleteTask() {
	c.ask(func(ctx context.Context, conn *grpc.ClientConn, _ *containers.Container) error {
		_, err := tasks.NewTasksClient(conn).Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: c.Container})
		return err
	})
}

// Command containerd-shim-runsc-v1 is the benchmark's peer: gVisor's own task
// service, unchanged. Only its launch comes from containerd's runc shim, since
// gVisor's needs CAP_SYS_RESOURCE, which machines that run CI often lack.
package main

import (
	"context"

	runc "github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/manager"
	"github.com/containerd/containerd/v2/pkg/shim"
	gvisor "gvisor.dev/gvisor/pkg/shim/v1"
	_ "gvisor.dev/gvisor/pkg/shim/v1/plugin"
)

const name = "io.containerd.runsc.v1"

type manager struct{ shim.Manager }

func (manager) Start(ctx context.Context, id string, opts shim.StartOpts) (shim.BootstrapParams, error) {
	return runc.NewShimManager(name).Start(ctx, id, opts)
}

func main() {
	shim.Run(context.Background(), manager{gvisor.NewShimManager(name)})
}

package shim

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/cgroup"
)

// statsPatience keeps calls from piling up behind a frozen sandbox.
const statsPatience = 2 * time.Second

// Stats reports a container's usage.
func (s *service) Stats(ctx context.Context, r *task.StatsRequest) (*task.StatsResponse, error) {
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	metrics, err := c.metrics(ctx)
	if err != nil {
		return nil, err
	}
	packed, err := typeurl.MarshalAnyToProto(metrics)
	return &task.StatsResponse{Stats: packed}, err
}

// metrics come from the cgroup where that is the container's alone. Within a
// pod only gVisor knows each container's share.
func (c *container) metrics(ctx context.Context) (proto.Message, error) {
	box := c.sandbox
	if c.isRoot() && box.cgroup != nil {
		return box.cgroup.Stats()
	}
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-time.After(statsPatience):
		return nil, fmt.Errorf("the sandbox has not answered an earlier call for figures: %w", context.DeadlineExceeded)
	}
	var usage cgroup.Usage
	if c.init.state().running() {
		var err error
		if usage, err = box.runtime.Usage(ctx, c.id); err != nil && !awaitAll(execGrace/4, c.init) {
			return nil, err
		}
	}
	// gVisor apportions CPU time anew at each call, and a total that fell
	// would read as an enormous rate.
	c.cpuNanos = max(c.cpuNanos, usage.CPUNanos)
	usage.CPUNanos, usage.MemoryLimit = c.cpuNanos, uint64(box.currentLimits().Memory)
	return usage.Metrics(), nil
}

// Update changes a sandbox's limits, within its profile's ceilings.
func (s *service) Update(_ context.Context, r *task.UpdateTaskRequest) (*emptypb.Empty, error) {
	c, err := s.container(r.ID)
	if err != nil {
		return nil, err
	}
	var asked specs.LinuxResources
	if err := json.Unmarshal(r.Resources.GetValue(), &asked); err != nil {
		return nil, fmt.Errorf("the new limits are not valid: %w", err)
	}
	box := c.sandbox
	box.mu.Lock()
	defer box.mu.Unlock()
	limits, resources, err := c.hardened.HardenUpdate(box.limits, &asked)
	if err != nil || resources == nil {
		return empty, err
	}
	if box.cgroup == nil {
		return nil, wrongState("the sandbox has no cgroup, so its limits cannot change")
	}
	if err := box.cgroup.Update(resources); err != nil {
		return nil, err
	}
	box.limits = limits
	return empty, nil
}

package shim

import (
	"context"
	"fmt"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/typeurl/v2"
	"google.golang.org/protobuf/proto"

	"github.com/bellglass/bellglass/internal/audit"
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
		var spent time.Duration
		if box.cgroup != nil {
			_, spent = box.cgroup.Peak()
		}
		var err error
		if usage, err = box.runtime.Usage(ctx, box.id, c.id, spent); err != nil && !awaitAll(execGrace/4, c.init) {
			return nil, err
		}
	}
	// CPU time is apportioned anew at each call, and a total that fell
	// would read as an enormous rate.
	c.cpuNanos = max(c.cpuNanos, usage.CPUNanos)
	usage.CPUNanos, usage.MemoryLimit = c.cpuNanos, uint64(box.currentLimits().Memory)
	return usage.Metrics(), nil
}

// peak is what the sandbox has used so far, if a cgroup counts that.
func (s *sandbox) peak() *audit.Peak {
	if s.cgroup == nil {
		return nil
	}
	memory, cpu := s.cgroup.Peak()
	return &audit.Peak{MemoryBytes: memory, CPUMillis: cpu.Milliseconds()}
}

package shim

import (
	"context"
	"fmt"

	"github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

// watchMemory reports the kernel's kills as they happen. Without it they are
// still reported, at the next exit.
func (c *container) watchMemory(ctx context.Context) {
	watch, err := c.sandbox.cgroup.WatchOOM(c.reportOOM)
	if err != nil {
		log.G(ctx).Warn(err)
		return
	}
	c.sandbox.undo.arm(watch.Close)
}

func (s *sandbox) oomKills() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cgroup != nil {
		// Kept, since a pod's containers may ask after the cgroup has gone.
		s.oomCount = max(s.oomCount, s.cgroup.OOMKills())
	}
	return s.oomCount
}

// reportOOM tells of the kernel's kills since the last call. The victim may be
// any process of the sandbox, so in a pod only its exit names a container.
func (c *container) reportOOM() {
	box := c.sandbox
	kills := box.oomKills()
	box.mu.Lock()
	defer box.mu.Unlock()
	if kills <= box.oomReported {
		return
	}
	c.recordOOM(box.oomReported, kills)
	if box.oomReported = kills; !box.isPod {
		c.events.publish(runtime.TaskOOMEventTopic, &events.TaskOOM{ContainerID: c.id})
	}
}

func (s *sandbox) outOfMemory() wire.Outcome {
	limit := &wire.Limit{Memory: units.Size(s.currentLimits().Memory), SetBy: wire.ByCaller}
	if limit.Memory == s.profileLimits.Memory || limit.Memory == s.profileLimits.DefaultMemory {
		limit.SetBy = wire.ByProfile
	}
	return wire.Outcome{
		Reason: wire.OutOfMemory, Limit: limit,
		Detail: fmt.Sprintf("out of memory (the sandbox may use %s, files in scratch included)", limit.Memory),
	}
}

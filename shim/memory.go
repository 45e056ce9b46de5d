package shim

import (
	"context"
	"fmt"
	"math/bits"
	"runtime/debug"
	"sync"
	"time"

	"github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/v2/core/runtime"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/memory"
)

// memoryGuard acts when a sandbox runs out of memory, and tells of each kill.
// A nil one, where there is no cgroup, does nothing.
type memoryGuard struct {
	root *container
	// tidy gives back the memory that a rescue has used.
	tidy *time.Timer

	mu sync.Mutex // guards the rest
	// kills counts those of the guard and of the kernel, which still kills
	// where the machine or a cgroup above runs out.
	kills, kernelKills uint64
}

// guardMemory must follow the launch: until then, nobody could end a hog.
func (c *container) guardMemory(context.Context) error {
	box := c.sandbox
	if box.cgroup == nil {
		return nil
	}
	g := &memoryGuard{root: c, tidy: time.AfterFunc(time.Hour, debug.FreeOSMemory)}
	g.tidy.Stop()
	box.memory = g
	watch, err := box.cgroup.Guard(func() {
		if box.isAlive() && memory.IsShort(box.cgroup) {
			g.rescue()
		}
		g.reportKernelKills()
	})
	if err != nil {
		return because("cannot enforce the limits", err)
	}
	box.undo.arm(watch.Close)
	return nil
}

func (s *sandbox) kernelKills() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cgroup != nil {
		// Kept, since a pod's containers may ask after the cgroup has gone.
		s.kernelKillsSeen = max(s.kernelKillsSeen, s.cgroup.OOMKills())
	}
	return s.kernelKillsSeen
}

// reportKernelKills tells of those since the last call. Their victims are not known.
func (g *memoryGuard) reportKernelKills() {
	if g == nil {
		return
	}
	seen := g.root.sandbox.kernelKills()
	g.mu.Lock()
	defer g.mu.Unlock()
	if seen > g.kernelKills {
		g.report(seen-g.kernelKills, nil, 0)
		g.kernelKills = seen
	}
}

// reportKill tells of the guard's own. victim is nil if its call is not known.
func (g *memoryGuard) reportKill(victim *process, pid int32) {
	if victim != nil {
		victim.update(func(s *processState) { s.memoryKills++ })
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.report(1, victim, pid)
}

func (g *memoryGuard) report(more uint64, victim *process, pid int32) {
	c := g.root
	origin := c.sandbox.origin
	if victim != nil {
		origin = victim.origin
	}
	// Ever more rarely, since the workload causes them.
	const eachUpTo = 16
	if all := g.kills + more; all <= eachUpTo || bits.Len64(all) > bits.Len64(g.kills) {
		c.trail.write(audit.Record{Event: audit.OOM, Origin: origin, PID: int(pid), Count: all})
	}
	// In a pod the event marks a container as OOMKilled, so it waits for one to end.
	if g.kills += more; !c.sandbox.isPod {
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

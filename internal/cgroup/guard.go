package cgroup

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	mib = 1 << 20
	// minRoom is what gVisor may need, past the limit, to name and end a hog.
	minRoom = 64 * mib
	// Where a cgroup above leaves no such room, it is cut from the limit, so it is small.
	leastCut, mostCut = 8 * mib, 16 * mib
	// aboveHolds is allowed for what a cgroup above is charged besides the sandbox.
	aboveHolds = mib
)

// allowance is a memory limit as the kernel is told it.
type allowance struct {
	limit int64
	// A guard acts at threshold. The kernel allows at most room more.
	threshold, room int64
	// above is the smallest limit of a cgroup above, or 0.
	above int64
	// lent is the share, from 0 to 1, of the room beyond the margin.
	lent float64
}

// margin is how far past the threshold processes run freely. Version 2 slows
// them down there. Version 1 has only a hard limit, at which a bystander's
// syscalls fail, so the guard must come before that.
func (a allowance) margin() int64 {
	if unified() {
		return 0
	}
	return a.room * 5 / 8
}

// stall is where processes wait for the guard. Even a full loan stays short of
// the limit above, where the kernel would not wait, but kill gVisor.
func (a allowance) stall() int64 {
	stall := a.threshold + a.margin() + int64(a.lent*float64(a.room-a.margin()))
	if a.above > 0 {
		return min(stall, a.above-aboveHolds)
	}
	return stall
}

// guardedBelow is a with the guard's room, which must fit under the limit above.
func (a allowance) guardedBelow(above int64) allowance {
	a.threshold, a.room, a.above = a.limit, max(minRoom, a.limit/32), above
	if above > 0 && above < a.limit+a.room {
		a.threshold = min(a.limit, above-min(max(above/16, leastCut), mostCut))
		a.room = above - a.threshold
	}
	return a
}

func (c *Cgroup) currentAllowance() allowance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allowance
}

// Guard has the cgroup's processes stall just past the memory limit, where the
// kernel would kill one of its own choice. wake is called when they may have
// reached the limit, and after a kill by the kernel. It must end a hog.
func (c *Cgroup) Guard(wake func()) (_ io.Closer, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.events, err = c.memoryEvents(); err != nil {
		return nil, fmt.Errorf("watch the memory of cgroup %s: %w", c.path, err)
	}
	limit := c.allowance.limit
	c.allowance = allowance{}
	err = c.allow(allowance{limit: limit}, specs.LinuxResources{})
	if err == nil && !unified() {
		err = os.WriteFile(c.file("memory", "memory.oom_control", ""), []byte("1"), 0)
	}
	if err != nil {
		_ = c.events.Close()
		return nil, err
	}
	go c.watch(c.events, wake)
	return c.events, nil
}

// allow writes r with a's limits on memory. The caller holds c.mu.
func (c *Cgroup) allow(a allowance, r specs.LinuxResources) error {
	guarded := c.events != nil
	if a.threshold = a.limit; guarded {
		a = a.guardedBelow(c.ceiling())
	}
	hard := a.stall()
	if unified() {
		hard = a.threshold + a.room
	}
	r.Memory = &specs.LinuxMemory{Limit: &hard, Swap: &hard}
	if err := c.write(r); err != nil {
		return err
	}
	if guarded && unified() {
		if err := os.WriteFile(c.file("memory", "", "memory.high"), []byte(strconv.FormatInt(a.stall(), 10)), 0); err != nil {
			return err
		}
	} else if guarded && a.threshold != c.allowance.threshold {
		go c.setAlarm(c.events, a.threshold)
	}
	c.allowance = a
	return nil
}

// ceiling is the smallest limit on memory above the cgroup, such as a pod's, or 0.
func (c *Cgroup) ceiling() (least int64) {
	name := filepath.Base(c.file("memory", "memory.limit_in_bytes", "memory.max"))
	for path := filepath.Dir(c.path); path != "/"; path = filepath.Dir(path) {
		if limit, err := readNumber(filepath.Join(dir("memory", path), name)); err == nil && (least == 0 || limit < least) {
			least = limit
		}
	}
	return least
}

// Lend lets a guarded cgroup stall later, by a share from 0 to 1 of what is left
// of its room. Version 1 fails to take back what is still held.
func (c *Cgroup) Lend(share float64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if share == c.allowance.lent {
		return nil
	}
	return c.allow(allowance{limit: c.allowance.limit, lent: share}, specs.LinuxResources{})
}

// Held is the memory that the kernel cannot take back, and the amount at which
// the guard must act.
func (c *Cgroup) Held() (held, most int64) {
	a := c.currentAllowance()
	held, _ = c.usage()
	return held, min(a.threshold, a.threshold+a.margin()-a.lastPages())
}

// usage leaves out cached files. Only version 2 tells the kernel's cached lookups from the rest.
func (c *Cgroup) usage() (held, lookups int64) {
	used, _ := readNumber(c.file("memory", "memory.usage_in_bytes", "memory.current"))
	stat := readKeyed(c.file("memory", "memory.stat", "memory.stat"))
	return used - stat["active_file"] - stat["inactive_file"] - stat["slab_reclaimable"], stat["slab_reclaimable"]
}

// Shed has version 1 drop its caches, if Held may count many cached lookups.
func (c *Cgroup) Shed() {
	if unified() {
		return
	}
	if kernel, _ := readNumber(c.file("memory", "memory.kmem.usage_in_bytes", "")); kernel > c.currentAllowance().threshold/32 {
		_ = os.WriteFile(c.file("memory", "memory.force_empty", ""), []byte("0"), 0) // or they count
	}
}

// lastPages before a stall are never held: programs need them for their own code.
func (a allowance) lastPages() int64 { return min(a.threshold/64, 4*mib) }

// Stalled reports whether processes wait for memory that will not come.
func (c *Cgroup) Stalled() bool {
	a := c.currentAllowance()
	held, lookups := c.usage()
	// Well past the stall, the kernel has tried to drop the lookups, and cannot.
	if full := held >= a.stall()-a.lastPages() || held+lookups >= a.stall()+4*mib; full || unified() {
		return full
	}
	// The flag alone is also set when a cgroup above runs out.
	used, _ := readNumber(c.file("memory", "memory.usage_in_bytes", ""))
	return used >= a.stall()-4*mib && readKeyed(c.file("memory", "memory.oom_control", ""))["under_oom"] != 0
}

package cgroup

import (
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
)

// allowance is a memory limit as the kernel is told it.
type allowance struct {
	limit   int64
	guarded bool
	// Processes stall at threshold plus loan. loan is at most room.
	threshold, room, loan int64
}

func (c *Cgroup) currentAllowance() allowance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allowance
}

// Guard has the cgroup's processes stall at the memory limit, where the kernel
// would kill one of its own choice. wake is called when they may have, and after
// a kill by the kernel. It must see to it that they go on, or end.
func (c *Cgroup) Guard(wake func()) (io.Closer, error) {
	watch, err := c.watchOOM(wake)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.allow(allowance{limit: c.allowance.limit, guarded: true}, specs.LinuxResources{})
	if err == nil && !unified() {
		err = os.WriteFile(c.file("memory", "memory.oom_control", ""), []byte("1"), 0)
	}
	if err != nil {
		_ = watch.Close()
		return nil, err
	}
	return watch, nil
}

// allow writes r with a's limits on memory. The caller holds c.mu.
func (c *Cgroup) allow(a allowance, r specs.LinuxResources) error {
	a.threshold = a.limit
	if a.guarded {
		a.room = max(minRoom, a.limit/32)
		if above := c.ceiling(); above > 0 && above < a.limit+a.room {
			a.threshold = min(a.limit, above-min(max(above/16, leastCut), mostCut))
			a.room = above - a.threshold
		}
	}
	a.loan = min(a.loan, a.room)
	hard := a.threshold + a.loan
	if unified() {
		hard = a.threshold + a.room
	}
	r.Memory = &specs.LinuxMemory{Limit: &hard, Swap: &hard}
	if err := c.write(r); err != nil {
		return err
	}
	if unified() && a.guarded {
		if err := os.WriteFile(c.file("memory", "", "memory.high"), []byte(strconv.FormatInt(a.threshold+a.loan, 10)), 0); err != nil {
			return err
		}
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

// Lend lets a guarded cgroup use that share of its room, from 0 to 1, in place
// of any earlier loan. Version 1 fails to take back what is still held.
func (c *Cgroup) Lend(share float64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.allowance
	a.loan = int64(share * float64(a.room))
	return c.allow(a, specs.LinuxResources{})
}

// Held is the memory that the kernel cannot take back, and the most that may be
// with no loan.
func (c *Cgroup) Held() (held, most int64) {
	used, _ := readNumber(c.file("memory", "memory.usage_in_bytes", "memory.current"))
	stat := readKeyed(c.file("memory", "memory.stat", "memory.stat"))
	return used - stat["active_file"] - stat["inactive_file"], c.currentAllowance().threshold
}

// Stalled reports whether processes wait for memory that will not come.
func (c *Cgroup) Stalled() bool {
	a := c.currentAllowance()
	if unified() {
		// Programs need their own pages too, so the last few cannot be had.
		held, _ := c.Held()
		return held >= a.threshold+a.loan-min(a.threshold/64, 4*mib)
	}
	// The flag alone is also set when a cgroup above runs out.
	used, _ := readNumber(c.file("memory", "memory.usage_in_bytes", ""))
	return used >= a.threshold+a.loan-4*mib && readKeyed(c.file("memory", "memory.oom_control", ""))["under_oom"] != 0
}

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// settle lets the short-lived processes of a start end.
const settle = 3 * time.Second

func measureMemory(d *harness.Daemon, sandboxes int) (row, error) {
	r := row{title: "Idle memory (PSS)", unit: "MiB"}
	for _, c := range contenders {
		progress("measuring idle memory under %s", c.name)
		kibibytes, err := c.idleMemory(d, sandboxes)
		if err != nil {
			return r, fmt.Errorf("%s: %w", c.name, err)
		}
		r.cells = append(r.cells, cell{samples: []float64{float64(kibibytes) / 1024 / float64(sandboxes)}})
	}
	return r, nil
}

// idleMemory sums, in KiB, every process that the containers added: shims,
// sandboxes, gofers and workloads.
func (c contender) idleMemory(d *harness.Daemon, sandboxes int) (int, error) {
	before, err := d.Processes()
	if err != nil {
		return 0, err
	}
	var ids []string
	for i := range sandboxes {
		ids = append(ids, fmt.Sprint("idle-", i))
		if err := c.startIdle(d, ids[i]); err != nil {
			return 0, err
		}
	}
	time.Sleep(settle)
	after, err := d.Processes()
	if err != nil {
		return 0, err
	}
	total := 0
	for _, process := range after {
		if !slices.ContainsFunc(before, func(old harness.Process) bool { return old.PID == process.PID }) {
			total += proportionalSize(d, process.PID)
		}
	}

	if err := d.Ctr(append([]string{"task", "delete", "--force"}, ids...)...).Failure(); err != nil {
		return 0, err
	}
	if err := d.Ctr(append([]string{"container", "delete"}, ids...)...).Failure(); err != nil {
		return 0, err
	}
	return total, nil
}

// proportionalSize is a process's PSS in KiB, or 0 if it has ended.
func proportionalSize(d *harness.Daemon, pid int) (kibibytes int) {
	rollup, _ := os.ReadFile(d.Path(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))
	_, size, _ := strings.Cut(string(rollup), "\nPss:")
	_, _ = fmt.Sscan(size, &kibibytes)
	return kibibytes
}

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

// measureMemory takes one runtime at a time, so that none shares pages with another.
func measureMemory(d *harness.Daemon, s settings) (table, error) {
	t, r := newTable(runtimes), row{title: "Idle memory (PSS)", unit: "MiB", targets: targets{gvisorShim.name: 1}}
	for _, c := range runtimes {
		memory, err := c.whileIdle(d, s.sandboxes, func() error { return nil })
		if err != nil {
			return t, fmt.Errorf("%s: %w", c.name, err)
		}
		r.cells = append(r.cells, memory)
	}
	t.rows = []row{r}
	return t, nil
}

// measureScale compares bellglass with itself on a node ten times as full.
func measureScale(d *harness.Daemon, s settings) (table, error) {
	var t table
	start, memory := row{title: "`ctr run --rm`", unit: "ms"}, row{title: "Idle memory (PSS)", unit: "MiB"}
	for _, count := range []int{s.sandboxes, 10 * s.sandboxes} {
		t.columns = append(t.columns, fmt.Sprint(count, " sandboxes"))
		each, err := bellglass.whileIdle(d, count, func() error {
			cells, err := inTurn([]contender{bellglass}, s.rounds, func(c contender) (sample, error) { return c.ctrRun(d) })
			start.cells = append(start.cells, cells...)
			return err
		})
		if err != nil {
			return t, err
		}
		memory.cells = append(memory.cells, each)
	}
	start.targets = targets{t.columns[0]: 1.2}
	memory.targets = start.targets
	t.rows = []row{start, memory}
	return t, nil
}

// whileIdle starts idle containers, and calls do before it removes them. It
// returns the MiB that each adds: its shim, sandbox, gofer and workload.
func (c contender) whileIdle(d *harness.Daemon, count int, do func() error) (cell, error) {
	before, err := d.Processes()
	if err != nil {
		return cell{}, err
	}
	ids := make([]string, count)
	for i := range ids {
		if ids[i], err = c.startIdle(d, harness.BusyboxImage); err != nil {
			return cell{}, err
		}
	}
	time.Sleep(settle)
	after, err := d.Processes()
	if err != nil {
		return cell{}, err
	}
	kibibytes := 0
	for _, process := range after {
		if !slices.ContainsFunc(before, func(old harness.Process) bool { return old.PID == process.PID }) {
			kibibytes += proportionalSize(d, process.PID)
		}
	}
	if err := do(); err != nil {
		return cell{}, err
	}
	if err := d.Ctr(append([]string{"task", "delete", "--force"}, ids...)...).Failure(); err != nil {
		return cell{}, err
	}
	return cell{samples: []float64{float64(kibibytes) / 1024 / float64(count)}}, d.Ctr(append([]string{"container", "delete"}, ids...)...).Failure()
}

// proportionalSize is a process's PSS in KiB, or 0 if it has ended.
func proportionalSize(d *harness.Daemon, pid int) (kibibytes int) {
	rollup, _ := os.ReadFile(d.Path(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))
	_, size, _ := strings.Cut(string(rollup), "\nPss:")
	_, _ = fmt.Sscan(size, &kibibytes)
	return kibibytes
}

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// measureCalls compares the CLI, as an agent calls it, with ctr and runc.
func measureCalls(d *harness.Daemon, s settings) (table, error) {
	contenders := []contender{{name: "ctr and runc", runtime: harness.Runc}, bellglass}
	t := newTable(contenders)
	plain, kept := contenders[0], newID()
	idle, err := plain.startIdle(d, harness.BusyboxImage)
	if err != nil {
		return t, err
	}
	if err := d.Run("bellglass", "start", "--name", kept, harness.BusyboxImage).Failure(); err != nil {
		return t, err
	}
	for _, call := range []struct {
		title  string
		target float64
		peer   func() (sample, error)
		args   []string
	}{
		{"`bellglass run --json`", 0.95, func() (sample, error) { return plain.ctrRun(d) }, []string{"run", "--json", harness.BusyboxImage}},
		{"`bellglass exec --json --timeout`", 0.55, func() (sample, error) {
			return plain.echo(d, "ctr", "task", "exec", "--exec-id", newID(), idle)
		}, []string{"exec", "--json", "--timeout=10s", kept}},
	} {
		cells, err := inTurn(contenders, s.rounds, func(c contender) (sample, error) {
			if c.runtime == plain.runtime {
				return call.peer()
			}
			result := d.Run("bellglass", append(call.args, "echo", "ran")...)
			if result.Failure() != nil || !strings.Contains(result.Stdout, `"stdout":"ran\n"`) {
				return sample{}, fmt.Errorf("%v", result)
			}
			return sample{figure: result.Took.Seconds() * 1000}, awaitRemovals(d)
		})
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{call.title, "ms", cells, targets{plain.name: call.target}})
	}
	return t, nil
}

// awaitRemovals keeps what a shim does after the answer from slowing the next contender.
func awaitRemovals(d *harness.Daemon) error {
	return harness.Await(time.Minute, func() error {
		return d.Run("sh", "-c", `[ -z "$(find /run/bellglass/calls -mindepth 2)" ]`).Failure()
	})
}

// measureDebianStart is the first row of measureStarts, on an image with more to mount.
func measureDebianStart(d *harness.Daemon, s settings) (table, error) {
	t := newTable(runtimes)
	cells, err := inTurn(runtimes, s.rounds, func(c contender) (sample, error) { return c.ctrRunOn(d, harness.DebianImage) })
	t.rows = []row{{"`ctr run --rm`, Debian", "ms", cells, targets{runc.name: 1.15}}}
	return t, err
}

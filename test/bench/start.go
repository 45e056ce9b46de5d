package main

import (
	"slices"

	"github.com/bellglass/bellglass/test/harness"
)

func measureStarts(d *harness.Daemon, s settings) (table, error) {
	t := newTable(runtimes)
	idle := map[string]string{}
	for _, c := range runtimes {
		var err error
		if idle[c.name], err = c.startIdle(d, harness.BusyboxImage); err != nil {
			return t, err
		}
	}
	nerdctl := func(flags ...string) func(contender) (sample, error) {
		return func(c contender) (sample, error) {
			return c.echo(d, "nerdctl", slices.Concat([]string{"run", "--rm", "--runtime", c.runtime}, flags, c.flags, []string{harness.BusyboxImage})...)
		}
	}
	for _, command := range []struct {
		title   string
		targets targets
		take    func(contender) (sample, error)
	}{
		{"`ctr run --rm`", targets{runc.name: 1.1, gvisorShim.name: 0.8}, func(c contender) (sample, error) { return c.ctrRun(d) }},
		{"`nerdctl run --rm`", targets{runc.name: 0.55}, nerdctl()},
		// bellglass never sets up the bridge, which is much of the line above.
		{"The same, `--network none`", nil, nerdctl("--network=none")},
		{"`ctr task exec`", targets{gvisorShim.name: 0.75}, func(c contender) (sample, error) {
			return c.echo(d, "ctr", "task", "exec", "--exec-id", newID(), idle[c.name])
		}},
	} {
		cells, err := inTurn(runtimes, s.rounds, command.take)
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{command.title, "ms", cells, command.targets})
	}
	return t, nil
}

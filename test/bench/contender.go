package main

import (
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/test/harness"
)

// A contender is one runtime under test.
type contender struct {
	name, runtime string
	// flags are what it needs from ctr and nerdctl.
	flags []string
}

var (
	runc = contender{"runc", harness.Runc, nil}
	// Outside a pod this shim passes on no output and takes 5 s to end.
	gvisorShim = contender{"gVisor's shim", harness.GVisorShim, []string{"--annotation=io.kubernetes.cri.container-type=sandbox"}}
	bellglass  = contender{"bellglass", harness.Bellglass, nil}

	// runtimes ends with bellglass, which a table divides by each of the others.
	runtimes = []contender{runc, gvisorShim, bellglass}
)

var lastID int

func newID() string {
	lastID++
	return fmt.Sprint("bench-", lastID)
}

// startIdle starts a container that does nothing.
func (c contender) startIdle(d *harness.Daemon, image string, flags ...string) (id string, err error) {
	id = newID()
	return id, d.Ctr(slices.Concat([]string{"run", "--detach", "--null-io", "--runtime", c.runtime}, c.flags, flags,
		[]string{image, id, "sleep", "86400"})...).Failure()
}

// A sample is one timed run, in the unit of its row.
type sample struct {
	figure float64
	// wrong is set for a wrong output or exit status.
	wrong bool
}

// echo times a client that ends in `echo ran`. The faults of gVisor's shim are
// reported beside its time; any other's end the benchmark.
func (c contender) echo(d *harness.Daemon, client string, args ...string) (sample, error) {
	result := d.Run(client, append(args, "echo", "ran")...)
	wrong := result.Stdout != "ran\n" || result.Status != 0
	if result.Err != nil || wrong && c.runtime != harness.GVisorShim {
		return sample{}, fmt.Errorf("%v", result)
	}
	return sample{result.Took.Seconds() * 1000, wrong}, nil
}

func (c contender) ctrRun(d *harness.Daemon) (sample, error) {
	return c.ctrRunOn(d, harness.BusyboxImage)
}

func (c contender) ctrRunOn(d *harness.Daemon, image string) (sample, error) {
	return c.echo(d, "ctr", slices.Concat([]string{"run", "--rm", "--runtime", c.runtime}, c.flags, []string{image, newID()})...)
}

const warmUpRounds = 2

// inTurn samples each contender once a round, and each round with another
// first, so that a change in the machine's load falls on all alike.
func inTurn(contenders []contender, rounds int, take func(contender) (sample, error)) ([]cell, error) {
	cells := make([]cell, len(contenders))
	for round := range warmUpRounds + rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			s, err := take(contenders[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			if round < warmUpRounds {
				continue
			}
			if cells[i].samples = append(cells[i].samples, s.figure); s.wrong {
				cells[i].wrong++
			}
		}
	}
	return cells, nil
}

package main

import (
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/test/harness"
)

// A timed command runs `echo ran` under a runtime. Each run gets a new ID.
type timed struct {
	title string
	args  func(c contender, id string) []string
}

var timedCommands = []timed{
	{"`ctr run --rm`", func(c contender, id string) []string {
		return slices.Concat([]string{"ctr", "run", "--rm", "--runtime", c.runtime}, c.flags, []string{harness.BusyboxImage, id})
	}},
	{"`nerdctl run --rm`", func(c contender, _ string) []string {
		return slices.Concat([]string{"nerdctl", "run", "--rm", "--runtime", c.runtime}, c.flags, []string{harness.BusyboxImage})
	}},
	// bellglass never sets up the bridge, which is much of the line above.
	{"`nerdctl run --rm --network none`", func(c contender, _ string) []string {
		return slices.Concat([]string{"nerdctl", "run", "--rm", "--network=none", "--runtime", c.runtime}, c.flags, []string{harness.BusyboxImage})
	}},
	{"`ctr task exec`", func(c contender, id string) []string {
		return []string{"ctr", "task", "exec", "--exec-id", id, c.runtime}
	}},
}

const warmUpRounds = 2

func measureTimes(d *harness.Daemon, rounds int) ([]row, error) {
	for _, c := range contenders {
		if err := c.startIdle(d, c.runtime); err != nil {
			return nil, err
		}
	}
	var rows []row
	for index, command := range timedCommands {
		progress("timing %s", command.title)
		r := row{title: command.title, unit: "ms", cells: make([]cell, len(contenders))}
		for round := range warmUpRounds + rounds {
			// In turn, and each round with another first, so that a change in
			// the machine's load falls on all alike.
			for turn := range contenders {
				i := (round + turn) % len(contenders)
				c, cell := contenders[i], &r.cells[i]
				if cell.unusable {
					continue
				}
				args := append(command.args(c, fmt.Sprintf("bench-%d-%d-%d", index, round, i)), "echo", "ran")
				result := d.Run(args[0], args[1:]...)
				ran := result.Stdout == "ran\n"
				// A peer's faults are reported beside its time; ours end the run.
				if result.Err != nil || (c.runtime != harness.GVisorShim && (!ran || result.Status != 0)) {
					return nil, fmt.Errorf("%s: %v", c.name, result)
				}
				if round < warmUpRounds {
					cell.unusable = !ran && round == warmUpRounds-1
					continue
				}
				cell.samples = append(cell.samples, result.Took.Seconds()*1000)
				if !ran || result.Status != 0 {
					cell.wrong++
				}
			}
		}
		rows = append(rows, r)
	}
	return rows, nil
}

package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// fillScratch makes $0 folders of 100 files of 2 KB, in a tmpfs and in a layer.
const fillScratch = `text=$(seq 500)
for top in /tmp ~; do for folder in $(seq $0); do
	mkdir $top/$folder; for file in $(seq 100); do echo "$text" >$top/$folder/$file; done
done; done`

var highWater = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// measureSnapshots saves and restores a sandbox, and one with ten times the files.
func measureSnapshots(d *harness.Daemon, s settings) (table, error) {
	sizes := []contender{{name: "2,000 files", flags: []string{"small", "10"}}, {name: "20,000 files", flags: []string{"large", "100"}}}
	t := newTable(sizes)
	for _, c := range sizes {
		id := c.flags[0]
		for _, args := range [][]string{
			{"start", "--name", id, "--idle-timeout", "2h", harness.BusyboxImage}, {"exec", id, "sh", "-ec", fillScratch, c.flags[1]}, {"snapshot", "save", id, id},
		} {
			if err := d.Run("bellglass", args...).Failure(); err != nil {
				return t, err
			}
		}
	}
	for _, call := range []struct{ title, line, undo string }{
		{"`bellglass snapshot save`", "snapshot save %s made", "snapshot rm made"},
		{"`bellglass start --from`", "start --name made --from %s", "rm made"},
	} {
		peaks := map[string][]float64{}
		cells, err := inTurn(sizes, s.rounds, func(c contender) (sample, error) {
			result, peak := runWeighed(d.Command("bellglass", strings.Fields(fmt.Sprintf(call.line, c.flags[0]))...))
			if err := result.Failure(); err != nil {
				return sample{}, err
			}
			peaks[c.name] = append(peaks[c.name], peak)
			return sample{figure: result.Took.Seconds() * 1000}, d.Run("bellglass", strings.Fields(call.undo)...).Failure()
		})
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, row{call.title, "ms", cells, targets{sizes[0].name: 10}},
			row{call.title + ", the client's peak memory", "MiB", []cell{{samples: peaks[sizes[0].name]}, {samples: peaks[sizes[1].name]}}, targets{sizes[0].name: 1.2}})
	}
	return t, d.Run("bellglass", "rm", "small", "large").Failure()
}

// runWeighed also returns the most that the command was seen to hold, in MiB. Its
// resource usage would count this program's memory from before the exec.
func runWeighed(command *harness.Command) (result harness.Result, peak float64) {
	if err := command.Start(); err != nil {
		return harness.Result{Args: command.Args, Status: -1, Err: err}, 0
	}
	status := fmt.Sprintf("/proc/%d/status", command.Process.Pid)
	running, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		result = command.Wait()
	}()
	for ; running.Err() == nil; time.Sleep(5 * time.Millisecond) {
		text, _ := os.ReadFile(status) // it may have ended
		if found := highWater.FindSubmatch(text); found != nil {
			kib, _ := strconv.ParseFloat(string(found[1]), 64)
			peak = kib / 1024
		}
	}
	return result, peak
}

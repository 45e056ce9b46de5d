package memory

import (
	"fmt"
	"testing"
	"time"

	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/test/assert"
)

// sizes gives each pid its MiB. The tens of a pid are its session, 1 is the first
// process, and a session from 5 on is a running exec.
type sizes map[int32]int64

func (s sizes) lineup() Lineup {
	if s == nil {
		return nil
	}
	var processes []runsc.Weighed
	calls, began := map[int32]*trace.Call{}, map[*trace.Call]time.Time{}
	for pid, mebibytes := range s {
		processes = append(processes, runsc.Weighed{Listed: runsc.Listed{PID: pid, Parent: pid - 1}, Session: pid / 10, Resident: mebibytes << 20})
		if pid >= 50 {
			calls[pid], began[&execs[pid/10]] = &execs[pid/10], time.Unix(int64(pid/10), 0)
		}
	}
	return NewLineup(processes, calls, began)
}

var execs [10]trace.Call

func TestWhoIsKilled(t *testing.T) {
	for name, e := range map[string]struct {
		earlier, now sizes
		insist       bool
		want         string
	}{
		"the only large one":              {now: sizes{1: 3, 10: 40, 50: 200}, want: "[50]"},
		"not a small running call":        {now: sizes{1: 3, 10: 230, 50: 5}, want: "[10]"},
		"though it be the one to grow":    {earlier: sizes{10: 230, 50: 2}, now: sizes{1: 3, 10: 230, 50: 6}, want: "[10]"},
		"the smaller one that grows":      {earlier: sizes{10: 150, 50: 86}, now: sizes{1: 3, 10: 150, 50: 90}, want: "[50]"},
		"a background one that grows":     {earlier: sizes{10: 86, 50: 150}, now: sizes{1: 3, 10: 90, 50: 150}, want: "[10]"},
		"not workers that share pages":    {earlier: sizes{10: 200, 11: 200, 12: 200, 50: 66}, now: sizes{10: 200, 11: 200, 12: 200, 50: 70}, want: "[50]"},
		"many that add up":                {now: sizes{1: 3, 10: 70, 20: 45, 21: 45, 22: 45, 23: 45}, want: "[20 21 22 23]"},
		"one worker of a server":          {now: sizes{1: 3, 10: 20, 11: 20, 12: 200}, want: "[12]"},
		"one child of the first":          {now: sizes{1: 30, 2: 70, 3: 60, 4: 60}, want: "[2]"},
		"all of them in the end":          {now: sizes{1: 30, 2: 70, 3: 60, 4: 60}, insist: true, want: "[1 2 3 4]"},
		"the last call, if files took it": {now: sizes{1: 3, 10: 40, 50: 60, 60: 4}, want: "[60]"},
	} {
		var pids []int32
		for _, victim := range e.now.lineup().Suspects(256<<20, e.earlier.lineup())[0].Victims(e.insist) {
			pids = append(pids, victim.PID)
		}
		assert.Equal(t, name, fmt.Sprint(pids), e.want)
	}
}

func TestAllThatGrowOnAfterAKillAreRacers(t *testing.T) {
	atKill, now := sizes{1: 3, 10: 60, 50: 70, 60: 30, 70: 20, 80: 1}, sizes{1: 3, 10: 61, 50: 70, 60: 45, 70: 28, 80: 6}
	var sessions []int32
	for _, racer := range now.lineup().Racers(256<<20, atKill.lineup()) {
		sessions = append(sessions, racer.Members[0].Session)
	}
	assert.Equal(t, "the racers, without the idle, the dying and the small", fmt.Sprint(sessions), "[6 7]")
	returned := NewLineup([]runsc.Weighed{{Listed: runsc.Listed{PID: 50}, Session: 5, Resident: 70 << 20}}, nil, nil)
	assert.Equal(t, "racers among what an exec has left", len(returned.Racers(256<<20, atKill.lineup())), 0)
	assert.Equal(t, "racers before any kill", len(now.lineup().Racers(256<<20, nil)), 0)
}

func TestProcessWithoutItsFirstThreadIsWeighed(t *testing.T) {
	listed := []runsc.Listed{{PID: 1, Threads: []int32{1, 2}}, {PID: 3, Threads: []int32{3}}, {PID: 4, Threads: []int32{4, 5}}}
	all := AddUnweighed([]runsc.Weighed{{Listed: listed[0], Resident: 30}}, listed, 100)
	assert.Equal(t, "processes, without the zombie", len(all), 2)
	assert.Equal(t, "its share", all[1].Resident, 70)
}

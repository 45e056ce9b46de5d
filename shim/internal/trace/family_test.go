package trace

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/test/assert"
)

func TestCensusPlacesWhatTheTrackerMissed(t *testing.T) {
	first, call, other, unnamed := &Call{}, &Call{origin: audit.Origin{Exec: "call"}}, &Call{origin: audit.Origin{Exec: "other"}}, &Call{stray: true}
	heard := map[int32]process{
		1: {call: first}, 2: {call: first}, 10: {call: call, ended: true}, 11: {call: call}, 20: {call: other}, 30: {call: unnamed},
	}
	for name, e := range map[string]struct {
		more             [][3]int32 // pid, parent and group
		lost             uint32
		members, orphans string
	}{
		"nothing missed":                 {nil, 0, "[11]", "map[]"},
		"a zombie":                       {[][3]int32{{10, 1, 10}}, 0, "[11]", "map[]"},
		"a child and a grandchild":       {[][3]int32{{40, 11, 40}, {41, 40, 41}}, 2, "[11 40 41]", "map[]"},
		"an orphan in the call's group":  {[][3]int32{{40, 1, 10}}, 1, "[11 40]", "map[]"},
		"another call's":                 {[][3]int32{{40, 20, 40}, {41, 1, 20}}, 2, "[11]", "map[]"},
		"a job's child":                  {[][3]int32{{40, 2, 40}}, 1, "[11]", "map[]"},
		"an exec that has just begun":    {[][3]int32{{40, 0, 40}, {41, 40, 40}}, 0, "[11]", "map[]"},
		"the daemon of such an exec":     {[][3]int32{{30, 1, 30}}, 0, "[11]", "map[]"},
		"an orphan in a group of itself": {[][3]int32{{40, 1, 40}, {41, 40, 40}}, 0, "[11]", "map[40:40 41:40]"},
	} {
		var listed []runsc.Listed
		for _, l := range append([][3]int32{{1, 0, 1}, {2, 1, 1}, {11, 1, 11}, {20, 0, 20}}, e.more...) {
			listed = append(listed, runsc.Listed{PID: l[0], Parent: l[1], Group: l[2]})
		}
		census := (&tracker{processes: heard, lost: e.lost}).census(listed)
		maps.DeleteFunc(census.Calls, func(_ int32, of *Call) bool { return of != call })
		assert.Equal(t, name+": members", fmt.Sprint(slices.Sorted(maps.Keys(census.Calls))), e.members)
		assert.Equal(t, name+": orphans", fmt.Sprint(census.Orphans), e.orphans)
	}
}

package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func tell(t *testing.T, records ...audit.Record) (why, timeline string) {
	t.Helper()
	var out strings.Builder
	var summary Summary
	lines := Timeline{Out: &out}
	for _, r := range records {
		assert.NoError(t, summary.Add(r))
		assert.NoError(t, lines.Add(r))
	}
	return summary.String(), out.String()
}

func TestEachEndingIsToldWithItsRemedy(t *testing.T) {
	main, hog, left := audit.Origin{}, audit.Origin{Exec: "hog"}, audit.Origin{Exec: "left"}
	why, timeline := tell(t,
		audit.Record{Event: audit.Create, Origin: main, Args: []string{"init"}},
		audit.Record{Event: audit.Exec, Origin: hog, Args: []string{"pipeline"}},
		audit.Record{Event: audit.Program, Origin: hog, PID: 7, Path: "/bin/sort"},
		audit.Record{Event: audit.OOM, Origin: hog, PID: 7, Count: 1},
		audit.Record{Event: audit.Exit, Origin: hog, Reason: wire.Exited, Status: new(0)},
		audit.Record{Event: audit.Dropped, Origin: hog, Output: 12},
		audit.Record{Event: audit.Exec, Origin: left, Args: []string{"sleep"}},
		audit.Record{Event: audit.Exit, Origin: left, Reason: wire.Cancelled, Status: new(137)},
		audit.Record{Event: audit.Exit, Origin: main, Reason: wire.Idle, Status: new(137), Detail: "idle for 5s", Limit: &wire.Limit{Time: 5 * time.Second, SetBy: wire.ByCaller}},
	)
	assert.Contains(t, why, "Out of memory:\n  sort was killed, once\n    hint: ", "Missing: 12 bytes of output",
		"  init: idle for 5s\n    hint: its idle timeout ended it: raise --idle-timeout",
		"  exec pipeline: status 0; one of its processes ran out of memory\n  exec sleep: cancelled\n    hint: ")
	assert.Contains(t, timeline, "sort [7] was killed for want of memory", "12 bytes of output", "idle for 5s")
}

func TestAFloodOfNamesBuriesNoOtherDomain(t *testing.T) {
	var records []audit.Record
	for i := range 1000 {
		records = append(records, audit.Record{Event: audit.Egress, Verdict: wire.Blocked, Host: fmt.Sprint(i, ".flood.test")})
	}
	records[500].Host = "files.other.test"
	records[600] = audit.Record{Event: audit.Remnant, Verdict: wire.Blocked, Names: []string{"trimmed.test:22"}}
	why, _ := tell(t, records...)
	assert.Contains(t, why, " 0.flood.test", "files.other.test", "trimmed.test:22 blocked", "999.flood.test", "and 980 more")
}

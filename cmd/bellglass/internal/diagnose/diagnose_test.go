package diagnose

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// write makes a log, which is live until it is closed.
func write(t *testing.T, dir string, records ...audit.Record) *audit.Log {
	t.Helper()
	log, err := audit.Open(dir, records[0].Sandbox, audit.Limits{File: 64 << 10, Total: 1 << 30})
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	for _, r := range records {
		assert.NoError(t, log.Write(r))
	}
	return log
}

// record's Detail stands for it in a test's answers.
func record(event audit.Event, origin audit.Origin, detail string) audit.Record {
	return audit.Record{Event: event, Origin: origin, Detail: detail}
}

func TestQueries(t *testing.T) {
	dir, pod := t.TempDir(), audit.Pod{Namespace: "team", Name: "worker"}
	for _, id := range []string{"ab", "abc100000000", "abc200000000", "task-12"} {
		write(t, dir, record(audit.Create, audit.Origin{Sandbox: id, Container: id, Name: "web-" + id}, id))
	}
	pause := audit.Origin{Sandbox: "ff00", Container: "ff00", Pod: pod}
	agent := audit.Origin{Sandbox: "ff00", Container: "ee11", Name: "agent", Pod: pod}
	helper := audit.Origin{Sandbox: "ff00", Container: "ee2200000000", Name: "helper", Pod: pod}
	call := agent
	call.Exec, call.Trace = "e1", "t1"
	write(t, dir, record(audit.Create, pause, "pause"), record(audit.Create, agent, "agent"), record(audit.Create, helper, "helper"),
		record(audit.Egress, pause, "before"), record(audit.Exec, call, "exec"), record(audit.Egress, pause, "during"),
		record(audit.Exit, call, "exit"), record(audit.Egress, pause, "after"))

	for query, want := range map[Query]string{
		{Target: "ab"}:                       "ab",
		{Target: "web-abc100000000"}:         "abc100000000",
		{Target: "abc2"}:                     "abc200000000",
		{Target: "task-1"}:                   "the audit log in " + dir + ` has no container "task-1" (hint: give a whole name, an ID or its start, or NAMESPACE/POD; old logs are removed to make room)`,
		{Target: "team/worker"}:              "pause agent helper before exec during exit after",
		{Target: "ee2"}:                      "helper before during after",
		{Target: "agent", Trace: "t1"}:       "exec during exit",
		{Trace: "t1"}:                        "exec during exit",
		{Since: time.Now().Add(time.Minute)}: "",
		{Target: "abc"}:                      `2 containers begin with "abc", such as abc100000000 and abc200000000 (hint: give more of the ID)`,
	} {
		var got []string
		query.Dir = dir
		err := query.Each(Visitor{Record: func(r audit.Record) error {
			got = append(got, r.Detail)
			return nil
		}})
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %q, want %q", query, got, want)
		}
	}
}

func TestFollowTellsEachRecordOnceAcrossTrims(t *testing.T) {
	dir, origin := t.TempDir(), audit.Origin{Sandbox: "s", Container: "s"}
	log := write(t, dir, record(audit.Create, origin, ""))
	const programs = 400
	var seen []int
	trims, written := 0, 0
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The writer stays one batch ahead of the reader.
	assert.NoError(t, Query{Dir: dir, Target: "s"}.Follow(ctx, Visitor{Record: func(r audit.Record) error {
		switch r.Event {
		case audit.Program:
			seen = append(seen, r.PID)
		case audit.Dropped:
			trims++
		}
		if r.PID != written || r.Event == audit.Exit {
			return nil
		}
		for range 80 {
			written++
			assert.NoError(t, log.Write(audit.Record{Event: audit.Program, Origin: origin, PID: written}))
		}
		if written == programs {
			written = -1
			assert.NoError(t, log.Write(record(audit.Exit, origin, "")))
			return log.Close()
		}
		return nil
	}}))
	if trims == 0 || len(seen) != programs || !slices.IsSorted(seen) {
		t.Errorf("after %d trims, saw %v", trims, seen)
	}
}

func TestLineInTheMakingIsLeftForLater(t *testing.T) {
	dir := t.TempDir()
	log := write(t, dir, record(audit.Create, audit.Origin{Sandbox: "s", Container: "s"}, "first"))
	file, err := os.OpenFile(log.Path(), os.O_WRONLY|os.O_APPEND, 0)
	assert.NoError(t, err)
	var got []string
	r := reader{file: audit.File{Path: log.Path()}}
	for _, part := range []string{`{"version":1,"se`, `q":2,"detail":"second"}` + "\n"} {
		_, err := file.WriteString(part)
		assert.NoError(t, err)
		assert.NoError(t, r.read(Visitor{
			Record:  func(r audit.Record) error { got = append(got, r.Detail); return nil },
			Damaged: func(string, int) { got = append(got, "damage") },
		}, true))
	}
	if assert.NoError(t, file.Close()); !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("got %q", got)
	}
}

func TestNoFieldReachesTheTerminalAsControlCodes(t *testing.T) {
	const bad = "\x1b[2J\n\u009b\u202eforged"
	var out strings.Builder
	var summary Summary
	timeline := Timeline{Out: &out}
	for _, event := range []audit.Event{
		audit.Create, audit.Refusal, audit.Exec, audit.Program, audit.Denied, audit.Used, audit.Egress,
		audit.Dropped, audit.Remnant, audit.Hosts, audit.Timeout, audit.OOM, audit.Exit, bad,
	} {
		r := audit.Record{
			Event: event, Profile: bad, Path: bad, Args: []string{bad}, Names: []string{bad}, Syscall: bad, Detail: bad, Host: bad, Rule: bad,
			Verdict: wire.Blocked, Reason: wire.Timeout, Status: new(137),
			Changes: []wire.Change{{Rule: bad, Detail: bad}}, Reasons: []wire.Denial{{Rule: bad, Cause: bad, Hint: bad}},
			Origin: audit.Origin{Sandbox: bad, Container: "c" + bad, Name: bad, Exec: bad, Trace: bad, Pod: audit.Pod{Namespace: bad, Name: bad}},
		}
		assert.NoError(t, timeline.Add(r))
		assert.NoError(t, summary.Add(r))
	}
	for _, text := range []string{out.String(), summary.String()} {
		if strings.ContainsAny(text, "\x1b\u009b\u202e") || strings.Contains(text, "[2J\n") || strings.Count(text, "forged") < 10 {
			t.Errorf("got %q", text)
		}
	}
}

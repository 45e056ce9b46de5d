package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	// A flood gets this many entries under a heading, and the rest a count.
	maxEntries     = 20
	maxFailedExecs = 5
	maxQuotedArgs  = 60
)

// Summary gathers one sandbox's records, to say in a few lines what was changed,
// what was denied and how it ended.
type Summary struct {
	first audit.Record
	// unrecorded is set if the profile does not record denials.
	unrecorded bool
	// calls are in the order of their start.
	calls    []*call
	latest   map[callID]*call
	programs map[int]string

	changed, refused, denied, blocked section
	dropped                           uint64
}

type call struct {
	start audit.Record
	exit  *audit.Record
}

// section holds entries in the order of their first occurrence.
type section struct {
	entries []*entry
	byKey   map[string]*entry
}

type entry struct {
	key, remedy string
	count       uint64
	// notes are the first few distinct ones.
	notes []string
}

func (s *section) add(key string, count uint64, note, remedy string) {
	if s.byKey == nil {
		s.byKey = map[string]*entry{}
	}
	e := s.byKey[key]
	if e == nil {
		e = &entry{key: key}
		s.byKey[key], s.entries = e, append(s.entries, e)
	}
	e.count, e.remedy = e.count+count, cmp.Or(e.remedy, remedy)
	if note != "" && len(e.notes) < maxEntries && !slices.Contains(e.notes, note) {
		e.notes = append(e.notes, note)
	}
}

// Add takes in one record. It never fails.
func (s *Summary) Add(r audit.Record) error {
	if s.latest == nil {
		s.first, s.latest, s.programs = r, map[callID]*call{}, map[int]string{}
	}
	switch r.Event {
	case audit.Create, audit.Exec:
		if r.Pod.Name != "" && r.Container == r.Sandbox {
			break // the pause container runs nothing of the pod's
		}
		s.unrecorded = s.unrecorded || r.Syscalls == string(profiles.RecordNone)
		s.latest[callOf(r)] = &call{start: r}
		s.calls = append(s.calls, s.latest[callOf(r)])
		for _, change := range r.Changes {
			if !slices.Contains(unnoticed, change.Rule) && change.Rule != wire.RuleNetwork {
				s.changed.add(string(change.Rule), 1, change.Detail, changeRemedies[change.Rule])
			}
		}
		if r.Event == audit.Create && !slices.ContainsFunc(r.Changes, func(c wire.Change) bool { return c.Rule == wire.RuleEgress }) {
			s.changed.add(string(wire.RuleNetwork), 1, "loopback only", changeRemedies[wire.RuleNetwork])
		}
	case audit.Refusal:
		reasons := r.Reasons
		if len(reasons) == 0 {
			reasons = []wire.Denial{{Rule: "error", Cause: r.Detail}}
		}
		for _, reason := range reasons {
			s.refused.add(string(reason.Rule)+": "+reason.Cause, 1, "", reason.Hint)
		}
	case audit.Program:
		s.programs[r.PID] = programName(r)
	case audit.Denied:
		s.denied.add(r.Syscall, r.Count, s.programs[r.PID], SyscallRemedy(r.Syscall))
	case audit.Egress:
		if r.Verdict != wire.Allowed {
			s.blocked.add(fmt.Sprintf("%s %s (%s)", destination(r), r.Verdict, decision(r)), 1, "", egressRemedy(r))
		}
	case audit.Dropped:
		s.dropped += r.Count
	case audit.Exit:
		if c := s.latest[callOf(r)]; c != nil {
			c.exit = &r
		}
	}
	return nil
}

// report is text in the making.
type report struct{ strings.Builder }

func (out *report) line(format string, args ...any) {
	out.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (out *report) item(text, remedy string) {
	if out.line("  %s", text); remedy != "" {
		out.line("    hint: %s", remedy)
	}
}

func (out *report) section(heading string, s section, tell func(*entry) string) {
	if len(s.entries) == 0 {
		return
	}
	out.line("%s:", heading)
	for _, e := range s.entries[:min(len(s.entries), maxEntries)] {
		out.item(tell(e), e.remedy)
	}
	if more := len(s.entries) - maxEntries; more > 0 {
		out.item(fmt.Sprintf("and %d more: see 'bellglass audit'", more), "")
	}
}

func (s *Summary) String() string {
	var out report
	out.line("sandbox %s, profile %s", title(s.first), cmp.Or(s.first.Profile, "unknown"))
	counted := func(e *entry) string { return e.key + ", " + times(e.count) }
	out.section("Changed", s.changed, func(e *entry) string { return e.key + ": " + strings.Join(e.notes, "; ") })
	out.section("Refused", s.refused, func(e *entry) string { return e.key })
	out.section("Denied", s.denied, func(e *entry) string {
		if len(e.notes) == 0 {
			return counted(e)
		}
		return counted(e) + ", by " + strings.Join(e.notes, ", ")
	})
	if s.unrecorded {
		out.line("Denied:")
		out.item("syscalls were not recorded", `[audit] syscalls = "denied"`)
	} else if len(s.denied.entries) == 0 && len(s.calls) > 0 {
		out.line("Denied: no syscall on record")
	}
	out.section("Hosts", s.blocked, counted)
	if s.dropped > 0 {
		out.line("Missing: %d events were dropped from the log", s.dropped)
	}
	s.tellEnds(&out)
	return out.String()
}

// tellEnds tells of each container, of the last exec, and of the last few that failed.
func (s *Summary) tellEnds(out *report) {
	var told []*call
	execs := 0
	for _, c := range slices.Backward(s.calls) {
		failed := c.exit != nil && (c.exit.Reason != wire.Exited || c.exit.Status == nil || *c.exit.Status != 0)
		if c.start.Exec != "" {
			if execs > 0 && (!failed || execs > maxFailedExecs) {
				continue
			}
			execs++
		}
		told = append(told, c)
	}
	if len(told) > 0 {
		out.line("Ended:")
	}
	for _, c := range slices.Backward(told) {
		name := commandLine(c.start.Args, maxQuotedArgs)
		if c.start.Exec != "" {
			name = "exec " + name
		}
		if c.start.Pod.Name != "" {
			name = c.start.Name + ": " + name
		}
		if c.exit == nil {
			out.item(name+": not yet", "")
		} else {
			out.item(name+": "+ending(*c.exit), exitRemedy(*c.exit))
		}
	}
}

package diagnose

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Summary gathers one sandbox's records, to say in a few lines what was changed,
// what was denied and how it ended.
type Summary struct {
	Report
	latest   map[callID]*Call
	programs map[int]string
	findings map[findingID]*Finding
}

type findingID struct {
	list           *[]*Finding
	subject, cause string
	verdict        wire.Verdict
}

// note adds to a list, which is in the order of first occurrence.
func (s *Summary) note(list *[]*Finding, f Finding, note string) {
	id := findingID{list, f.Subject, f.Cause, f.Verdict}
	known := s.findings[id]
	if known == nil {
		known = &f
		s.findings[id], *list = known, append(*list, known)
	} else {
		known.Count, known.Hint = known.Count+f.Count, cmp.Or(known.Hint, f.Hint)
	}
	if note != "" && len(known.Notes) < maxEntries && !slices.Contains(known.Notes, note) {
		known.Notes = append(known.Notes, note)
	}
}

// Add takes in one record. It never fails.
func (s *Summary) Add(r audit.Record) error {
	if s.latest == nil {
		s.latest, s.programs, s.findings = map[callID]*Call{}, map[int]string{}, map[findingID]*Finding{}
		none := []*Finding{} // JSON's [], not null
		s.Report = Report{
			Sandbox: r.Sandbox, Name: r.Name, Pod: r.Pod, Profile: r.Profile,
			Changed: none, Refused: none, Denied: none, Hosts: none, MemoryKills: none, Calls: []*Call{},
		}
	}
	switch r.Event {
	case audit.Create, audit.Exec:
		if r.Pod.Name == "" || r.Container != r.Sandbox { // the pause container runs nothing of the pod's
			s.addCall(r)
		}
	case audit.Refusal:
		reasons := r.Reasons
		if len(reasons) == 0 {
			reasons = []wire.Denial{{Rule: "error", Cause: r.Detail}}
		}
		for _, reason := range reasons {
			s.note(&s.Refused, Finding{Subject: string(reason.Rule), Cause: reason.Cause, Count: 1, Hint: reason.Hint, family: string(reason.Rule)}, "")
		}
	case audit.Program:
		if s.programs[r.PID] = programName(r); r.Unreported {
			s.UnreportedPrograms++
		}
	case audit.Denied:
		hint := denialRemedy(r)
		s.note(&s.Denied, Finding{Subject: r.Syscall, Count: r.Count, Hint: hint, family: hint}, s.programs[r.PID])
	case audit.Egress:
		s.addHost(r)
	case audit.Remnant:
		s.addRemnant(r)
	case audit.OOM:
		s.addKill(r)
	case audit.Dropped:
		s.DroppedEvents, s.DroppedOutputBytes = s.DroppedEvents+r.Count, s.DroppedOutputBytes+r.Output
	case audit.Exit:
		if c := s.latest[callOf(r)]; c != nil {
			c.Status, c.Reason, c.Detail, c.Limit, c.Peak, c.Hint = r.Status, r.Reason, r.Detail, r.Limit, r.Peak, exitRemedy(r)
		}
	}
	return nil
}

func (s *Summary) addCall(r audit.Record) {
	s.DenialsUnrecorded = s.DenialsUnrecorded || r.Syscalls == string(profiles.RecordNone)
	c := &Call{Container: r.Container, Name: r.Name, Exec: r.Exec, Trace: r.Trace, Args: r.Args}
	s.latest[callOf(r)], s.Calls = c, append(s.Calls, c)
	changed := func(rule wire.Rule, detail string) {
		s.note(&s.Changed, Finding{Subject: string(rule), Count: 1, Hint: changeRemedies[rule]}, detail)
	}
	for _, change := range r.Changes {
		if !slices.Contains(unnoticed, change.Rule) && change.Rule != wire.RuleNetwork {
			changed(change.Rule, change.Detail)
		}
	}
	if r.Event == audit.Create && !slices.ContainsFunc(r.Changes, func(c wire.Change) bool { return c.Rule == wire.RuleEgress }) {
		changed(wire.RuleNetwork, "no way out")
	}
}

func (s *Summary) addHost(r audit.Record) {
	if r.Verdict != wire.Allowed {
		s.note(&s.Hosts, Finding{Subject: destination(r), Verdict: r.Verdict, Cause: decision(r), Count: 1, Hint: egressRemedy(r), family: audit.Domain(r.Host)}, "")
	}
}

func (s *Summary) addRemnant(r audit.Record) {
	if r.Verdict == "" {
		return
	}
	for _, name := range r.Names {
		host := audit.Record{Host: name, Verdict: r.Verdict, Detail: "the size cap left only its name"}
		if bare, port, err := net.SplitHostPort(name); err == nil {
			number, _ := strconv.ParseUint(port, 10, 16) // zero is no port
			host.Host, host.Port = bare, uint16(number)
		}
		s.addHost(host)
	}
}

func (s *Summary) addKill(r audit.Record) {
	s.note(&s.MemoryKills, Finding{Subject: cmp.Or(s.programs[r.PID], "a process"), Count: 1, Hint: memoryRemedy}, "")
	// With no victim, the record names only the sandbox.
	if c := s.latest[callOf(r)]; c != nil && r.PID != 0 {
		c.MemoryKills++
	}
}

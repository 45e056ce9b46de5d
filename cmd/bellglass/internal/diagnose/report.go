package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	// A flood gets this many entries under a heading, and the rest a count.
	maxEntries     = 20
	maxFailedExecs = 5
	maxQuotedArgs  = 60
)

// Report is a Summary as data, with no list shortened.
type Report struct {
	Sandbox string    `json:"sandbox"`
	Name    string    `json:"name,omitempty"`
	Pod     audit.Pod `json:"pod,omitzero"`
	Profile string    `json:"profile,omitempty"`

	Changed []*Finding `json:"changed"`
	Refused []*Finding `json:"refused"`
	Denied  []*Finding `json:"denied"`
	// DenialsUnrecorded is set if the profile does not record denials.
	DenialsUnrecorded bool       `json:"denials_unrecorded,omitempty"`
	Hosts             []*Finding `json:"hosts"`
	MemoryKills       []*Finding `json:"memory_kills"`

	DroppedEvents      uint64 `json:"dropped_events"`
	DroppedOutputBytes int64  `json:"dropped_output_bytes"`
	UnreportedPrograms uint64 `json:"unreported_programs"`

	Calls []*Call `json:"calls"`
}

// Finding is one thing that happened, however often.
type Finding struct {
	// Subject is a rule, a syscall, a host or a program.
	Subject string       `json:"subject"`
	Verdict wire.Verdict `json:"verdict,omitempty"`
	// Cause is why it was refused, or what the gateway went by.
	Cause string `json:"cause,omitempty"`
	Count uint64 `json:"count"`
	// Notes are the first few changes of a rule, or programs that made a syscall.
	Notes []string `json:"notes,omitempty"`
	Hint  string   `json:"hint,omitempty"`
	// family is shared by the entries of one flood.
	family string
}

// Call is a container or an exec. One that has not ended has no Reason.
type Call struct {
	Container string      `json:"container"`
	Name      string      `json:"name,omitempty"`
	Exec      string      `json:"exec,omitempty"`
	Trace     string      `json:"trace,omitempty"`
	Args      []string    `json:"args"`
	Status    *int        `json:"status,omitempty"`
	Reason    wire.Reason `json:"reason,omitempty"`
	Detail    string      `json:"detail,omitempty"`
	Limit     *wire.Limit `json:"limit,omitempty"`
	Peak      *audit.Peak `json:"peak,omitempty"`
	// MemoryKills counts the recorded kills among its processes.
	MemoryKills uint64 `json:"memory_kills,omitempty"`
	Hint        string `json:"hint,omitempty"`
}

// page is text in the making.
type page struct{ strings.Builder }

func (out *page) line(text string) { out.WriteString(safetext.Line(text) + "\n") }

func (out *page) item(text, remedy string) {
	if out.line("  " + text); remedy != "" {
		out.line("    hint: " + remedy)
	}
}

func (out *page) section(heading string, findings []*Finding, tell func(*Finding) string) {
	if len(findings) == 0 {
		return
	}
	out.line(heading + ":")
	shown := pick(findings)
	for _, f := range shown {
		out.item(tell(f), f.Hint)
	}
	if more := len(findings) - len(shown); more > 0 {
		out.item(fmt.Sprintf("and %d more: see --json", more), "")
	}
}

// pick takes the first of each family before any other. Of too many, it takes
// the earliest and the latest, so that a flood buries neither.
func pick(findings []*Finding) []*Finding {
	var firsts, others []*Finding
	seen := map[string]bool{}
	for _, f := range findings {
		if seen[f.family] {
			others = append(others, f)
		} else {
			seen[f.family], firsts = true, append(firsts, f)
		}
	}
	firsts = bothEnds(firsts, maxEntries)
	picked := slices.Concat(firsts, bothEnds(others, maxEntries-len(firsts)))
	return slices.DeleteFunc(slices.Clone(findings), func(f *Finding) bool { return !slices.Contains(picked, f) })
}

func bothEnds(findings []*Finding, most int) []*Finding {
	if len(findings) <= most {
		return findings
	}
	return slices.Concat(findings[:most/2], findings[len(findings)-(most+1)/2:])
}

func (r Report) String() string {
	var out page
	out.line(fmt.Sprintf("sandbox %s, profile %s", title(audit.Origin{Sandbox: r.Sandbox, Name: r.Name, Pod: r.Pod}), cmp.Or(r.Profile, "unknown")))
	out.section("Changed", r.Changed, func(f *Finding) string { return f.Subject + ": " + strings.Join(f.Notes, "; ") })
	out.section("Refused", r.Refused, func(f *Finding) string { return f.Subject + ": " + f.Cause })
	out.section("Denied", r.Denied, func(f *Finding) string {
		if len(f.Notes) == 0 {
			return f.Subject + ", " + times(f.Count)
		}
		return f.Subject + ", " + times(f.Count) + ", by " + strings.Join(f.Notes, ", ")
	})
	if r.DenialsUnrecorded {
		out.line("Denied:")
		out.item("syscalls were not recorded", `[audit] syscalls = "denied"`)
	} else if len(r.Denied) == 0 && len(r.Calls) > 0 {
		out.line("Denied: no syscall on record")
	}
	out.section("Hosts", r.Hosts, func(f *Finding) string {
		return fmt.Sprintf("%s %s (%s), %s", f.Subject, f.Verdict, f.Cause, times(f.Count))
	})
	out.section("Out of memory", r.MemoryKills, func(f *Finding) string { return f.Subject + " was killed, " + times(f.Count) })
	if r.DroppedEvents > 0 {
		out.line(fmt.Sprintf("Missing: %d events were dropped from the log", r.DroppedEvents))
	}
	if r.UnreportedPrograms > 0 {
		out.line("Missing: gVisor could not report a program's arguments, " + times(r.UnreportedPrograms))
	}
	if r.DroppedOutputBytes > 0 {
		out.line(fmt.Sprintf("Missing: %d bytes of output, which the client did not take", r.DroppedOutputBytes))
	}
	r.tellEnds(&out)
	return out.String()
}

// asTyped leaves out the helper of exec --shell, which becomes the command.
func asTyped(args []string) []string {
	if command := inside.Started(args); command != nil && args[1] == inside.Shell {
		return command
	}
	return args
}

// tellEnds tells of each container, of the last exec, and of the last few that failed.
func (r Report) tellEnds(out *page) {
	var told []*Call
	execs := 0
	for _, c := range slices.Backward(r.Calls) {
		failed := c.MemoryKills > 0 || c.Reason != "" && (c.Reason != wire.Exited || c.Status == nil || *c.Status != 0)
		if c.Exec != "" {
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
		name, end := commandLine(asTyped(c.Args), maxQuotedArgs), "not yet"
		if c.Exec != "" {
			name = "exec " + name
		}
		if r.Pod.Name != "" {
			name = c.Name + ": " + name
		}
		if c.Reason != "" {
			end = ending(audit.Record{Origin: audit.Origin{Exec: c.Exec}, Status: c.Status, Reason: c.Reason, Detail: c.Detail, Peak: c.Peak})
		}
		if c.MemoryKills > 0 && c.Reason != wire.OutOfMemory {
			end += "; one of its processes ran out of memory"
		}
		out.item(name+": "+end, c.Hint)
	}
}

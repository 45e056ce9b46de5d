package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
)

const (
	maxShownArgs = 200
	maxIndent    = 16
	// maxPrograms bounds what is remembered during a long --follow.
	maxPrograms = 1 << 17
)

// Timeline prints a line for each record, with each program set in below the
// one that started it.
type Timeline struct {
	Out io.Writer

	sandbox, day string
	programs     map[programID]program
}

type programID struct {
	sandbox string
	pid     int
}

type program struct {
	name  string
	depth int
}

// Add prints one record.
func (t *Timeline) Add(r audit.Record) error {
	var text strings.Builder
	at := r.Time.Local()
	if day := at.Format(time.DateOnly); r.Sandbox != t.sandbox || day != t.day || r.Seq == 1 {
		if t.day != "" {
			text.WriteString("\n")
		}
		fmt.Fprintf(&text, "sandbox %s, %s\n", safetext.Line(title(r.Origin)), day)
		t.sandbox, t.day = r.Sandbox, day
	}
	fmt.Fprintf(&text, "%s  %-12s  %-7s  %s\n", at.Format("15:04:05.000"), safetext.Line(callName(r)), safetext.Line(string(r.Event)), safetext.Line(t.describe(r)))
	_, err := io.WriteString(t.Out, text.String())
	return err
}

func callName(r audit.Record) string {
	switch {
	case r.Exec != "":
		return shortID(r.Exec)
	case r.Container == "" || r.Event == audit.Egress || r.Event == audit.Hosts:
		return "-"
	case r.Container != r.Sandbox:
		return cmp.Or(r.Name, shortID(r.Container))
	}
	return "main"
}

func (t *Timeline) describe(r audit.Record) string {
	switch r.Event {
	case audit.Create, audit.Exec, audit.Refusal:
		return describeCall(r)
	case audit.Program:
		return t.describeProgram(r)
	case audit.Denied, audit.Used:
		if p, known := t.programs[programID{r.Sandbox, r.PID}]; known {
			return fmt.Sprintf("%s%s, %s, by %s [%d]", indent(p.depth+1), r.Syscall, times(r.Count), p.name, r.PID)
		}
		return r.Syscall + ", " + times(r.Count)
	case audit.Egress:
		text := fmt.Sprintf("%s %s (%s)", destination(r), r.Verdict, decision(r))
		if r.Verdict == wire.Allowed {
			text += fmt.Sprintf(", %d bytes sent, %d received", r.Sent, r.Received)
		}
		return text
	case audit.Dropped:
		if r.Output > 0 {
			return fmt.Sprintf("%d bytes of output: %s", r.Output, r.Detail)
		}
		return fmt.Sprintf("%d events: %s", r.Count, r.Detail)
	case audit.Remnant:
		kind := "programs"
		if r.Verdict != "" {
			kind = string(r.Verdict) + " hosts"
		}
		return fmt.Sprintf("the size cap left only the names of %d %s: %s", len(r.Names), kind, commandLine(r.Names, maxShownArgs))
	case audit.OOM:
		if r.PID == 0 {
			return "memory ran out, " + times(r.Count) + " so far"
		}
		return fmt.Sprintf("%s [%d] was killed for want of memory", cmp.Or(t.programs[programID{r.Sandbox, r.PID}].name, "a process"), r.PID)
	case audit.Exit:
		return ending(r)
	}
	return r.Detail
}

func describeCall(r audit.Record) string {
	var notes []string
	if r.Event == audit.Create {
		notes = append(notes, "profile "+r.Profile)
	}
	if r.Exec != "" && r.Pod.Name != "" {
		notes = append(notes, "in "+r.Name)
	}
	if r.Trace != "" {
		notes = append(notes, "trace "+r.Trace)
	}
	for _, reason := range r.Reasons {
		notes = append(notes, string(reason.Rule)+": "+reason.Cause)
	}
	if r.Detail != "" {
		notes = append(notes, r.Detail)
	}
	if len(notes) == 0 {
		return commandLine(r.Args, maxShownArgs)
	}
	return fmt.Sprintf("%s  (%s)", commandLine(r.Args, maxShownArgs), strings.Join(notes, "; "))
}

func (t *Timeline) describeProgram(r audit.Record) string {
	if t.programs == nil || len(t.programs) == maxPrograms {
		t.programs = map[programID]program{}
	}
	p := program{name: programName(r)}
	if r.Parent != 0 {
		p.depth = min(t.programs[programID{r.Sandbox, r.Parent}].depth+1, maxIndent)
	}
	t.programs[programID{r.Sandbox, r.PID}] = p
	line := commandLine(r.Args, maxShownArgs)
	if r.Truncated && !strings.HasSuffix(line, "...") {
		line += "..."
	}
	if r.Unreported {
		return fmt.Sprintf("%s[%d] %s  (gVisor could not report more: not UTF-8, or too large)", indent(p.depth), r.PID, cmp.Or(r.Path, p.name))
	}
	// A program chooses its child's first argument, but not the file's name.
	if r.Path != "" && (len(r.Args) == 0 || path.Base(r.Args[0]) != p.name) {
		return fmt.Sprintf("%s[%d %s] %s", indent(p.depth), r.PID, p.name, line)
	}
	return fmt.Sprintf("%s[%d] %s", indent(p.depth), r.PID, line)
}

func programName(r audit.Record) string {
	name := r.Path
	if name == "" && len(r.Args) > 0 {
		name = r.Args[0]
	}
	if name == "" {
		return "a program"
	}
	return fmt.Sprintf("%.40s", path.Base(name))
}

func indent(depth int) string { return strings.Repeat("  ", depth) }

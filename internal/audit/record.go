// Package audit is the audit log: its records, and the writing, reading and
// retention of its files. docs/audit.md describes the format.
package audit

import (
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// FormatVersion is the version of the records that this package writes.
const FormatVersion = 1

// Event says what a record is about.
type Event string

// The events.
const (
	Create  Event = "create"
	Refusal Event = "refusal"
	Exec    Event = "exec"
	Timeout Event = "timeout"
	OOM     Event = "oom"
	Exit    Event = "exit"
	// Hosts is a change of what a running sandbox may reach.
	Hosts Event = "hosts"

	Program Event = "program"
	Denied  Event = "denied"
	Used    Event = "used"
	Egress  Event = "egress"
	Dropped Event = "dropped"
	// Remnant lists the names in records that the size cap removed.
	Remnant Event = "remnant"
)

// Ground says why no line in a profile could have allowed a denied syscall.
type Ground string

// The grounds.
const (
	// ByArguments is a call that the profile allows with all the arguments that any can.
	ByArguments Ground = "arguments"
	// ByOtherFilter is a call that the profile allows, but the engine's or the workload's filter does not.
	ByOtherFilter Ground = "other-filter"
)

// Origin is the call that a record belongs to: a container's first process or
// an exec, with all that it starts.
type Origin struct {
	// Namespace is containerd's.
	Namespace string `json:"namespace"`
	Sandbox   string `json:"sandbox"`
	// Container is empty where only the sandbox is known.
	Container string `json:"container,omitempty"`
	// Name is the container's name in nerdctl or in its pod.
	Name  string `json:"name,omitempty"`
	Pod   Pod    `json:"pod,omitzero"`
	Exec  string `json:"exec,omitempty"`
	Trace string `json:"trace,omitempty"`
}

// Pod names a Kubernetes pod.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Peak is the most that a sandbox has used so far.
type Peak struct {
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
	CPUMillis   int64 `json:"cpu_ms"`
}

// Record is one line of the log. Its text may come from the sandbox.
type Record struct {
	Version int `json:"version"`
	// Seq rises within a file. Gaps are records that the size cap removed.
	Seq   uint64    `json:"seq"`
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`
	Origin

	// Of create, exec and refusal.
	Profile string        `json:"profile,omitempty"`
	Digest  string        `json:"profile_digest,omitempty"`
	Changes []wire.Change `json:"changes,omitempty"`
	Reasons []wire.Denial `json:"reasons,omitempty"`
	// Syscalls, of a create, says which the profile has recorded: none, denied or all.
	Syscalls string `json:"syscalls,omitempty"`

	// PID is a program's, in the sandbox's outermost PID namespace. Parent is
	// that of the program which started it, or zero for a call's first.
	PID    int      `json:"pid,omitempty"`
	Parent int      `json:"parent,omitempty"`
	Path   string   `json:"path,omitempty"`
	Args   []string `json:"args,omitempty"`
	// Unreported marks a program whose arguments gVisor could not pass on. Its
	// Path, if there is one, is as it was asked for.
	Unreported bool `json:"unreported,omitempty"`
	// Truncated is set when text or a list was cut to fit.
	Truncated bool `json:"truncated,omitempty"`

	// Syscall is a name, or a number where it has none.
	Syscall string `json:"syscall,omitempty"`
	Ground  Ground `json:"ground,omitempty"`
	// Count is of calls since the last such record, of dropped events, or of
	// all OOM kills so far.
	Count uint64 `json:"count,omitempty"`
	// Trimmed marks the dropped record that counts all that the size cap removed.
	Trimmed bool `json:"trimmed,omitempty"`
	// Output, of a dropped record, is how many bytes of output no client took.
	Output int64 `json:"output_bytes,omitempty"`
	// Names, of a remnant, are hosts if it has a Verdict, and otherwise programs.
	Names []string `json:"names,omitempty"`

	// Of exit. Detail also serves the other events.
	Status *int        `json:"status,omitempty"`
	Reason wire.Reason `json:"reason,omitempty"`
	Detail string      `json:"detail,omitempty"`
	Peak   *Peak       `json:"peak,omitempty"`
	// Limit comes with timeout, idle and out-of-memory.
	Limit *wire.Limit `json:"limit,omitempty"`

	// Of egress.
	Host     string       `json:"host,omitempty"`
	Port     uint16       `json:"port,omitempty"`
	Verdict  wire.Verdict `json:"verdict,omitempty"`
	Rule     string       `json:"rule,omitempty"`
	Sent     int64        `json:"bytes_sent,omitempty"`
	Received int64        `json:"bytes_received,omitempty"`
	// Request is the method and path of a request that no request rule allows,
	// written as such a rule is.
	Request string `json:"request,omitempty"`
}

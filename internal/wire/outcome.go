package wire

import (
	"time"

	"github.com/containerd/typeurl/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
)

// Topic is the containerd topic of an Outcome. One is published just before
// the /tasks/exit event of the same process, unless there is nothing to
// tell, and before a create, an exec or a start returns an error.
const Topic = "/tasks/bellglass/outcome"

// Reason says why a process ended. An exit status cannot: the workload can exit with any.
type Reason string

// The reasons.
const (
	Exited        Reason = "exited"
	Timeout       Reason = "timeout"
	OutOfMemory   Reason = "out-of-memory"
	SandboxFailed Reason = "sandbox-failed"
	// Killed is a process that a client killed, or that ended with its container.
	Killed Reason = "killed"
	// Cancelled is a process whose client let go of its Lifeline.
	Cancelled Reason = "cancelled"
	// Idle is a container that ended at its EnvIdleTimeout.
	Idle Reason = "idle"
	// Refused is a process that a rule did not let start.
	Refused Reason = "refused"
	// NotStarted is a process that was approved, but whose program never ran.
	NotStarted Reason = "not-started"
)

// Exit statuses that the workload did not choose.
const (
	StatusTimeout = 124
	// StatusFailure stands for a refusal, or a failure of bellglass itself.
	StatusFailure   = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
	// StatusNotStarted is runsc's own for a failed start.
	StatusNotStarted = 128
	StatusCrashed    = 128 + 6 // SIGABRT
	StatusKilled     = 128 + 9
)

// Setter says who chose a limit, and so who can raise it.
type Setter string

// The setters.
const (
	ByProfile Setter = "profile"
	ByCaller  Setter = "caller"
)

// Limit is the limit at which a process was ended. One of its amounts is set.
type Limit struct {
	Time   time.Duration `json:"time_ns,omitempty"`
	Memory units.Size    `json:"memory_bytes,omitempty"`
	SetBy  Setter        `json:"set_by"`
}

// Outcome is the event by which the shim tells how one process ended, or why
// it never started. It carries what containerd would flatten in an error.
type Outcome struct {
	ContainerID string `json:"container_id"`
	// ID is the exec's, or the container's for its first process.
	ID     string `json:"id"`
	Reason Reason `json:"reason"`
	// Detail is one sentence, safe to print.
	Detail string `json:"detail"`
	// ExitStatus is the one that containerd is told, and forgets if it restarts meanwhile.
	ExitStatus int `json:"exit_status,omitempty"`
	// Denied counts, by name, the syscalls denied to the process and all that
	// it started, where the profile records them.
	Denied map[string]uint64 `json:"denied,omitempty"`
	// DeniedToJobs comes with an exec in a kept sandbox. It names the syscalls that
	// were denied to the first process's descendants while the exec ran.
	DeniedToJobs []string `json:"denied_to_jobs,omitempty"`
	// Blocked lists the hosts that the gateway refused while the process ran.
	Blocked []string `json:"blocked,omitempty"`
	// MemoryKills counts how often it, or something that it started, was killed for want of memory.
	MemoryKills uint64 `json:"memory_kills,omitempty"`
	// ContainerEnd comes with an exec whose container has ended, before or with it.
	ContainerEnd *Ending `json:"container_end,omitempty"`

	// Limit comes with Timeout, Idle and OutOfMemory.
	Limit *Limit `json:"limit,omitempty"`
	// Profile and Denials come with a rule's refusal.
	Profile string   `json:"profile,omitempty"`
	Denials []Denial `json:"denials,omitempty"`
	// Fault comes with any other error of a create, an exec or a start.
	Fault *fault.Error `json:"fault,omitempty"`
	// Status is StatusCannotRun or StatusNotFound where the program or its
	// working folder is why it was NotStarted.
	Status int `json:"status,omitempty"`
}

// Ending is why a container ended.
type Ending struct {
	Reason Reason `json:"reason"`
	// Detail is one sentence, safe to print.
	Detail string `json:"detail"`
}

// Plain reports whether the exit status tells all.
func (o Outcome) Plain() bool {
	return o.Reason == Exited && len(o.Denied) == 0 && len(o.DeniedToJobs) == 0 && len(o.Blocked) == 0 && o.MemoryKills == 0 && o.ContainerEnd == nil
}

// Notice is the line that the shim adds to the process's standard error.
func (o Outcome) Notice() string { return "bellglass: " + o.Detail + "\n" }

func init() { typeurl.Register(&Outcome{}, "bellglass.io", "v1", "Outcome") }

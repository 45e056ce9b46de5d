// Package outcome is the event by which the shim tells a client why it ended
// a process. An exit status cannot: the workload can exit with any.
package outcome

import "github.com/containerd/typeurl/v2"

// Topic is the containerd topic of the event. It is published just before the
// /tasks/exit event of the same process, unless the process simply exited and
// was denied nothing.
const Topic = "/tasks/bellglass/outcome"

// Reason says why a process ended.
type Reason string

// The reasons.
const (
	Exited        Reason = "exited"
	Timeout       Reason = "timeout"
	OutOfMemory   Reason = "out-of-memory"
	SandboxFailed Reason = "sandbox-failed"
)

// Event is the outcome of one process.
type Event struct {
	ContainerID string `json:"container_id"`
	// ID is the exec's, or the container's for its first process.
	ID     string `json:"id"`
	Reason Reason `json:"reason"`
	// Detail is one sentence, safe to print.
	Detail string `json:"detail"`
	// Denied counts, by name, the syscalls denied to the process and all that
	// it started, where the profile records them.
	Denied map[string]uint64 `json:"denied,omitempty"`
}

// Notice is the line that the shim adds to the process's standard error.
func (e Event) Notice() string { return "bellglass: " + e.Detail + "\n" }

func init() { typeurl.Register(&Event{}, "bellglass.io", "v1", "Outcome") }

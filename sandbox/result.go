package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// Reason says why a command ended. The workload cannot forge it.
type Reason string

// The reasons.
const (
	// Exited means that the command ended by itself, or could not be found or run.
	Exited Reason = "exited"
	// Timeout means that its time, or its sandbox's, ran out.
	Timeout Reason = "timeout"
	// OutOfMemory means that it was killed at the sandbox's memory limit.
	OutOfMemory Reason = "out-of-memory"
	// Killed means that a client sent it SIGKILL, or that its sandbox was removed.
	Killed Reason = "killed"
	// Cancelled means that its caller gave up: the context ended.
	Cancelled Reason = "cancelled"
	// Idle is only for an [Info]: the sandbox ended at its IdleTimeout.
	Idle Reason = "idle"
	// Refused means that nothing ran, for a cause that matches [ErrRefused].
	Refused Reason = "refused"
	// SandboxFailed covers all else, such as a missing containerd, a crash of
	// gVisor, or a reader or a writer of the Command that failed.
	SandboxFailed Reason = "sandbox-failed"
)

// Result is what became of a command. As JSON it is what 'bellglass run --json'
// prints.
type Result struct {
	// ID is the sandbox's, or empty if none was made.
	ID string
	// ExitCode is the command's status, or 128 plus the signal that ended it. It
	// is 124 for a Timeout, 125 for Refused and SandboxFailed, 126 or 127 for a
	// program that could not be run or found, and 137 for Cancelled.
	ExitCode int
	// Output holds both streams, in the order of their arrival.
	Output, Stdout, Stderr string
	// Truncated is set if any of the three lacks its middle, or if output was
	// still coming from a background process when the call ended.
	Truncated bool
	// Duration is how long the command ran, without the sandbox's start.
	Duration time.Duration
	Reason   Reason
	// Error is one sentence, safe to print, unless the command ran and Exited.
	Error string
	// Denied counts, by name, the syscalls that the profile denied to the command
	// and to all that it started. It is empty if the audit log is off.
	Denied map[string]uint64
	// Blocked lists the hosts that the gateway refused the sandbox while the command ran.
	Blocked []string
	// MemoryKills counts how often the command, or something that it started, was
	// killed for want of memory. A pipeline can suffer that and still end with 0.
	MemoryKills uint64
	// SandboxRunning is set if the sandbox was seen to run on after the call.
	SandboxRunning bool
}

// complaint says why a run of our own helper failed.
func (r Result) complaint() string {
	first, _, _ := strings.Cut(r.Stderr, "\n")
	return cmp.Or(r.Error, first, fmt.Sprintf("%s ended with status %d", wire.Init, r.ExitCode))
}

// newResult also passes err on.
func newResult(id string, output *capture, end task.End, err error) (Result, error) {
	r := Result{
		ID: id, ExitCode: end.Status, Duration: end.Took, Reason: Reason(end.Reason), Error: end.Detail,
		Denied: end.Denied, Blocked: end.Blocked, MemoryKills: end.MemoryKills,
	}
	switch {
	case err == context.Canceled || err == context.DeadlineExceeded: // not a failure that wraps one
		r.ExitCode, r.Reason, r.Error = wire.StatusKilled, Cancelled, err.Error()
	case errors.Is(err, ErrRefused):
		r.ExitCode, r.Reason, r.Error = wire.StatusFailure, Refused, safetext.Line(err.Error())
	case err != nil:
		r.ExitCode, r.Reason, r.Error = wire.StatusFailure, SandboxFailed, safetext.Line(err.Error())
	case r.Reason == SandboxFailed:
		r.ExitCode = wire.StatusFailure
	case r.Reason == Idle:
		r.Reason = Killed
	case r.Reason == Timeout:
		r.ExitCode = wire.StatusTimeout
	}
	if output != nil {
		if end.HeldOpen && err == nil {
			output.markDropped()
		}
		if end.Detail != "" && err == nil {
			output.announce(wire.Outcome{Detail: end.Detail}.Notice())
		}
		output.fill(&r)
		r.Truncated = r.Truncated || end.Flooded
	}
	return r, err
}

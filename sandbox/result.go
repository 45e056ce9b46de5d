package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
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
	// Refused means that nothing ran, for a cause that matches [ErrRefused].
	Refused Reason = "refused"
	// SandboxFailed covers all else, such as a missing containerd, a crash of
	// gVisor, or a caller that gave up.
	SandboxFailed Reason = "sandbox-failed"
)

// Result is what became of a command. As JSON it is what 'bellglass run --json'
// prints.
type Result struct {
	// ID is the sandbox's, or empty if none was made.
	ID string
	// ExitCode is the command's status, or 128 plus the signal that ended it. It
	// is 124 for a Timeout, 125 for Refused and SandboxFailed, and 126 or 127 for
	// a program that could not be run or found.
	ExitCode int
	// Output holds both streams, in the order of their arrival.
	Output, Stdout, Stderr string
	// Truncated is set if any of the three lacks its middle.
	Truncated bool
	// Duration is how long the command ran, without the sandbox's start.
	Duration time.Duration
	Reason   Reason
	// Error is one sentence, safe to print, unless the command ran and Exited.
	Error string
	// Denied counts, by name, the syscalls that the profile denied to the command
	// and to all that it started. It is empty if the audit log is off.
	Denied map[string]uint64
}

// MarshalJSON writes the result in the form that docs/agents.md describes.
func (r Result) MarshalJSON() ([]byte, error) {
	var sentence *string
	if r.Error != "" {
		sentence = &r.Error
	}
	if r.Denied == nil {
		r.Denied = map[string]uint64{}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		Version   int               `json:"version"`
		ID        string            `json:"id"`
		ExitCode  int               `json:"exit_code"`
		Output    string            `json:"output"`
		Stdout    string            `json:"stdout"`
		Stderr    string            `json:"stderr"`
		Truncated bool              `json:"truncated"`
		Time      int64             `json:"execution_time_ms"`
		Reason    Reason            `json:"reason"`
		Error     *string           `json:"error"`
		Denied    map[string]uint64 `json:"denied"`
	}{1, r.ID, r.ExitCode, r.Output, r.Stdout, r.Stderr, r.Truncated, r.Duration.Milliseconds(), r.Reason, sentence, r.Denied})
	return out.Bytes(), err
}

// complaint says why a run of our own helper failed.
func (r Result) complaint() string {
	first, _, _ := strings.Cut(r.Stderr, "\n")
	return cmp.Or(r.Error, first, fmt.Sprintf("%s ended with status %d", wire.Init, r.ExitCode))
}

// newResult also passes err on.
func newResult(id string, output *capture, end task.End, err error) (Result, error) {
	r := Result{ID: id, ExitCode: end.Status, Duration: end.Took, Reason: Reason(end.Reason), Error: end.Detail, Denied: end.Denied}
	switch {
	case errors.Is(err, ErrRefused):
		r.ExitCode, r.Reason, r.Error = wire.StatusFailure, Refused, safetext.Line(err.Error())
	case err != nil:
		r.ExitCode, r.Reason, r.Error = wire.StatusFailure, SandboxFailed, safetext.Line(err.Error())
	case r.Reason == SandboxFailed:
		r.ExitCode = wire.StatusFailure
	case r.Reason == Timeout:
		r.ExitCode = wire.StatusTimeout
	}
	if output != nil {
		if end.Detail != "" {
			output.announce(wire.Outcome{Detail: end.Detail}.Notice())
		}
		output.fill(&r)
	}
	return r, err
}

package interpreter

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox"
)

const (
	// MaxCode is the most bytes that a cell may have.
	MaxCode = 1 << 20
	// maxArgument is half of Linux's bound on one argument or variable.
	maxArgument      = 64 << 10
	defaultMaxOutput = 4 << 20
	minMaxOutput     = 1 << 10
	startTimeout     = time.Minute
	// patience is how long past a cell's timeout its keeper may take to end it.
	patience = 20 * time.Second
	// statusAbsent is the relay's, if no interpreter listens.
	statusAbsent   = 75
	statusNotFound = 127
)

// Cell is some code to run.
type Cell struct {
	Code string
	// Env holds NAME=VALUE entries, which count for this cell alone.
	Env []string
	// Timeout, if not zero, interrupts the cell. It includes the wait for earlier cells.
	Timeout time.Duration
	// Trace is as in [sandbox.Command].
	Trace string
	// MaxOutput is how many bytes of the two streams come: half from the start, at
	// once, and half from the end, when the cell ends. Zero means 4 MiB.
	MaxOutput int
}

// End is how a cell ended. All but Blocked and Denied comes from the sandbox.
type End struct {
	// Count numbers the cell. It is 1 in a new interpreter, and 0 for a cell whose number is not known.
	Count    int  `json:"count"`
	TimedOut bool `json:"timed_out"`
	// Lost, if not empty, says in one line why the interpreter has died. The next cell gets a new one.
	Lost string `json:"lost"`
	// Blocked is as in [sandbox.Result].
	Blocked []string `json:"-"`
	// Denied is as from [sandbox.Process.DeniedToJobs], since the interpreter is a job.
	Denied []string `json:"-"`
}

// Run runs a cell, and passes on its events as they come. It starts the interpreter
// if need be. An exception is an event, and no error. If ctx ends or take fails, the
// cell is interrupted as at its timeout.
func (p Python) Run(ctx context.Context, cell Cell, take func(Event) error) (End, error) {
	cell.MaxOutput = max(cmp.Or(cell.MaxOutput, defaultMaxOutput), minMaxOutput)
	cmd, err := p.relay(cell)
	if err != nil {
		return End{}, err
	}
	for starts := 0; ; starts++ {
		events := newEventReader(cell.MaxOutput, take)
		cmd.Stdout = events
		relay, err := p.Client.Spawn(ctx, p.Sandbox, cmd)
		if err != nil {
			return End{}, err
		}
		result, err := relay.Wait()
		if err = cmp.Or(events.failure(), err); err != nil {
			return End{}, err
		}
		// A second start covers one that raced another caller's.
		if result.ExitCode != statusAbsent || starts == 2 {
			end, err := conclude(result, events.ending())
			end.Blocked, end.Denied = result.Blocked, relay.DeniedToJobs()
			return end, err
		}
		if err := p.Start(ctx); err != nil {
			return End{}, err
		}
	}
}

func conclude(result sandbox.Result, told *End) (End, error) {
	switch {
	case told != nil:
		return *told, nil
	case result.ExitCode == statusNotFound:
		return End{}, ErrNoPython
	case result.Reason == sandbox.Timeout && result.SandboxRunning:
		return End{TimedOut: true}, nil
	case result.Reason == sandbox.Exited && result.ExitCode == 0:
		return End{Lost: "Python was killed"}, nil
	}
	return End{}, fault.Failf("run it again", "the cell's call ended early, with status %d: %s", result.ExitCode, cmp.Or(result.Error, lastLine(result.Stderr), "it was signalled"))
}

// relay returns the command that carries a cell to the interpreter.
func (p Python) relay(cell Cell) (sandbox.Command, error) {
	header, err := cell.header()
	switch err = cmp.Or(p.check(), err); {
	case err != nil:
		return sandbox.Command{}, err
	case len(cell.Code) > MaxCode:
		return sandbox.Command{}, fault.Refusef("put large data in a file", "the code is longer than %d MiB", MaxCode>>20)
	case strings.ContainsRune(cell.Code, 0) || !utf8.ValidString(cell.Code):
		return sandbox.Command{}, fault.Refusef(`write such a byte as an escape, like \x00`, "the code holds a NUL byte, or is not UTF-8")
	}
	cmd := sandbox.Command{
		Args: []string{"python3", "-Sc", loader}, Dir: "/", Trace: cell.Trace, MaxOutput: minMaxOutput,
		Env: []string{"BELLGLASS_PYTHON=" + source("relay"), "BELLGLASS_SOCKET=" + socketPrefix + p.Name, "BELLGLASS_CELL=" + header},
	}
	for rest := cell.Code; rest != ""; {
		size := min(len(rest), maxArgument)
		for size < len(rest) && !utf8.RuneStart(rest[size]) {
			size--
		}
		cmd.Args, rest = append(cmd.Args, rest[:size]), rest[size:]
	}
	if cell.Timeout > 0 {
		cmd.Timeout = max(cell.Timeout, cell.Timeout+patience) // which may overflow
	}
	return cmd, nil
}

// header is all of a request but its code.
func (cell Cell) header() (string, error) {
	env := map[string]string{}
	for i, entry := range cell.Env {
		name, value, found := strings.Cut(entry, "=")
		if !found || name == "" || strings.ContainsRune(entry, 0) {
			return "", fault.Refusef("write NAME=VALUE, with no NUL byte", "entry %d of the environment is not valid", i+1)
		}
		env[name] = value
	}
	header, err := json.Marshal(struct {
		Env       map[string]string `json:"env"`
		Timeout   float64           `json:"timeout"`
		MaxOutput int               `json:"max_output"`
	}{env, cell.Timeout.Seconds(), cell.MaxOutput})
	switch {
	case cell.Timeout < 0:
		return "", fault.Refusef("leave it out to set none", "the timeout is below zero")
	case len(header) > maxArgument:
		return "", fault.Refusef("put large data in a file", "the cell's environment is larger than %d KiB", maxArgument>>10)
	}
	return string(header), err
}

package sandbox

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
)

// Command is one program to run in a sandbox.
type Command struct {
	// Args are the program and its arguments; no shell reads them. They replace
	// both the image's entrypoint and its command, which [Client.Run] uses if
	// Args is empty.
	Args []string
	// Entrypoint keeps the image's entrypoint before Args, in [Client.Run] and [Client.Serve].
	Entrypoint bool
	// Env holds NAME=VALUE entries, which add to the sandbox's.
	Env []string
	// Dir is the working folder. If empty, it is the workspace, or else the image's.
	Dir string
	// Timeout ends the command and every process that it has started. It cannot
	// outlast the sandbox's own.
	Timeout time.Duration
	// KeepBackground spares the processes of a command that ends before its Timeout,
	// in a sandbox from [Client.Start]. Without a Timeout they run on anyway.
	KeepBackground bool
	// Trace, a W3C traceparent or any short ID, marks the audit records of the
	// command and of all that it starts. The command sees it as $TRACEPARENT.
	Trace string

	// Stdin, if not nil, is the command's input.
	Stdin io.Reader
	// Stdout and Stderr get the output as it comes, without limit, and may be
	// the same writer. A stream whose writer is nil is kept in the [Result].
	Stdout, Stderr io.Writer
	// MaxOutput is how many bytes of each stream the Result keeps: half from the
	// start, and half from the end. Zero means 1 MiB, and the least is 1 KiB.
	MaxOutput int
	// Terminal gives the command a terminal, whose output counts as Stdout. If
	// Stdin and Stdout are the caller's terminal, it is handed over meanwhile.
	Terminal bool
}

const (
	defaultMaxOutput = 1 << 20
	minMaxOutput     = 1 << 10
)

func (cmd Command) check() error {
	all := strings.Join(slices.Concat(cmd.Args, cmd.Env), "")
	trace, validTrace := spec.TraceID(cmd.Trace)
	switch {
	case len(all) >= wire.MaxCommand:
		return fault.Refusef("pass large input on stdin", "the command is larger than %d MiB", wire.MaxCommand>>20)
	case strings.ContainsRune(all, 0):
		return fault.Refusef("pass binary input on stdin", "the command holds a NUL byte")
	case len(cmd.Args) > 0 && cmd.Args[0] == "":
		return fault.Refusef("name a program", "the command is empty")
	case cmd.Timeout < 0:
		return fault.Refusef("leave it out to set none", "the timeout is below zero")
	case cmd.MaxOutput != 0 && cmd.MaxOutput < minMaxOutput:
		return fault.Refusef("allow at least 1KiB", "a limit of %d bytes on the output is too small", cmd.MaxOutput)
	case cmd.Trace != "" && !validTrace:
		return fault.Refusef("use a W3C traceparent, or up to 128 letters, digits and . _ : / = + @ -", "%.200q is not a trace ID", cmd.Trace)
	case cmd.Trace != "" && spec.ProcessTrace(&specs.Process{Args: cmd.Args, Env: cmd.environment()}) != trace:
		return fault.Refusef("leave one of them out", "the command sets a %s of its own, which would replace the call's trace ID", wire.EnvTrace)
	case cmd.Dir != "":
		if err := checkInside("the working folder", cmd.Dir); err != nil {
			return err
		}
	}
	return checkEnv(cmd.Env)
}

// environment also carries what the shim takes out of it.
func (cmd Command) environment() []string {
	env := append(slices.Clone(cmd.Env), wire.EnvNoNotice+"=1")
	if cmd.KeepBackground {
		env = append(env, wire.EnvKeepBackground+"=1")
	}
	if cmd.Trace != "" {
		env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, wire.EnvTrace+"=") })
		env = append(env, wire.EnvTrace+"="+cmd.Trace)
	}
	if cmd.Timeout > 0 {
		env = append(env, wire.EnvTimeout+"="+cmd.Timeout.String())
	}
	return env
}

package sandbox

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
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
	// Shell, in a sandbox from [Client.Start], joins Args with spaces and runs them as
	// a shell's line. It starts in the folder, and with the exported variables, that
	// earlier such lines left. Env and Dir count for this line alone.
	Shell bool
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
	case slices.ContainsFunc(slices.Concat(cmd.Args, []string{cmd.Dir}), func(text string) bool { return !utf8.ValidString(text) }):
		return fault.Refusef(`pass them on stdin, or have a shell make them with printf`, "the command holds bytes that are not UTF-8, which containerd would change")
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

// checkExec adds to check for a command in a sandbox that runs already.
func (cmd Command) checkExec() error {
	if cmd.Entrypoint {
		return fault.Refusef("name it in Args", "only a sandbox's first command can have the image's entrypoint")
	}
	return cmp.Or(checkProgram(cmd.Args), cmd.check())
}

// through returns the command by which our helper starts this one.
func (cmd Command) through(verb string) Command {
	if cmd.Shell {
		call := inside.ShellCall{Dir: cmd.Dir != ""}
		for _, entry := range cmd.Env {
			name, _, _ := strings.Cut(entry, "=")
			call.Names = append(call.Names, name)
		}
		text, _ := json.Marshal(call) // its types cannot fail
		cmd.Args, cmd.Env = []string{"sh", "-c", strings.Join(cmd.Args, " ")}, append(slices.Clone(cmd.Env), inside.EnvShell+"="+string(text))
	}
	cmd.Args = slices.Concat([]string{inside.Init, verb}, cmd.Args)
	return cmd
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

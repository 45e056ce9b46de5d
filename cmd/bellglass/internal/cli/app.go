// Package cli is the bellglass command, with a file for each subcommand.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/version"
)

// Exit statuses. A command that returns any other error exits with statusFailure.
const (
	// statusVerdict means that the command worked and the answer is no.
	statusVerdict = 1
	// statusFailure means bad usage or a failure of bellglass itself. As in
	// nerdctl, it stands apart from the statuses of a sandboxed program.
	statusFailure = 125
)

// errVerdict ends a command that has already printed its negative verdict.
var errVerdict = cli.Exit("", statusVerdict)

// commands lists every command, in the order of the help.
func commands() []*cli.Command {
	return []*cli.Command{
		installCommand(), uninstallCommand(), nodeAgentCommand(),
		usesContainerd(doctorCommand()), usesContainerd(verifyCommand()),
		usesContainerd(pullCommand()), usesContainerd(runCommand()), usesContainerd(startCommand()), usesContainerd(execCommand()),
		usesContainerd(logsCommand()), usesContainerd(killCommand()), usesContainerd(copyCommand()), usesContainerd(listCommand()), usesContainerd(removeCommand()),
		usesContainerd(suspendCommand()), usesContainerd(resumeCommand()),
		usesContainerd(diffCommand()), usesContainerd(applyCommand()), usesContainerd(undoCommand()), usesContainerd(discardCommand()),
		usesContainerd(allowCommand()), volumeCommand(), snapshotCommand(), usesContainerd(forkCommand()), usesContainerd(learnCommand()),
		usesContainerd(serveCommand()),
		usesContainerd(mcpCommand()),
		readsAuditLog(auditCommand()), readsAuditLog(whyCommand()),
		explainCommand(), profileCommand(),
	}
}

// App describes the command, for Run and for the man pages and completions.
func App() *cli.App {
	return &cli.App{
		Name:     "bellglass",
		HelpName: "bellglass",
		Usage:    "run untrusted code in hardened gVisor sandboxes, under containerd",
		Description: "Examples:\n" +
			"  bellglass run --timeout 30s python:3 python3 -c 'print(6 * 7)'\n" +
			"  nerdctl run --rm --runtime io.containerd.bellglass.v1 alpine id\n\n" +
			"Exit status: 0 for success, 1 for a negative verdict, 125 for bad usage or a failure.\n" +
			"run and exec return their command's.",
		Version:        version.Version,
		Commands:       commands(),
		Action:         chooseSubcommand,
		OnUsageError:   flagError,
		ExitErrHandler: func(*cli.Context, error) {}, // the default one calls os.Exit

		DisableSliceFlagSeparator: true,
	}
}

// Run runs a command line and returns its exit status.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	app := App()
	app.Reader, app.Writer, app.ErrWriter = stdin, stdout, stderr
	status := 0
	app.CommandNotFound = func(c *cli.Context, name string) { // reached through "help NAME"
		status = report(stderr, unknownCommand(c, name))
	}
	setUsageErrors(app.Commands)
	if err := app.Run(flagsFirst(app.Commands, args)); err != nil {
		return report(stderr, err)
	}
	return status
}

// report prints an error, one line for each that it joins, and returns the
// exit status.
func report(stderr io.Writer, err error) int {
	for _, each := range splitJoined(err) {
		if text := each.Error(); text != "" {
			_, _ = fmt.Fprintln(stderr, "bellglass:", safetext.Line(text))
		}
	}
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		// A helper program's failure has that method too, but is our failure.
		if _, fromHelper := coded.(*exec.ExitError); !fromHelper {
			return coded.ExitCode()
		}
	}
	return statusFailure
}

// splitJoined undoes errors.Join. An error that wraps several but has words of
// its own stays whole.
func splitJoined(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, each := range joined.Unwrap() {
		all = append(all, splitJoined(each)...)
	}
	return all
}

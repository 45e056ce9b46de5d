package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

const statusHelp = "The exit status is the command's; 124 after a timeout, 125 if bellglass refused or failed,\n" +
	"126 or 127 if the program could not be run or found, and 137 if it was killed or memory ran out.\n\n"

// callFlagError keeps the promise of --json when the flags cannot be read.
func callFlagError(c *cli.Context, err error, _ bool) error {
	err = flagError(c, err, false)
	if !askedForJSON(c) {
		return err
	}
	result := sandbox.Result{ExitCode: statusFailure, Reason: sandbox.Refused, Error: safetext.Line(err.Error())}
	return cmp.Or(result.WriteJSON(c.App.Writer), error(cli.Exit("", result.ExitCode)))
}

// call runs a command and reports on it. With --json, whatever goes wrong is
// told in the one object.
func call(flags flagReader, do func(*sandbox.Client) (sandbox.Result, error)) error {
	c, err := flags.Context, flags.err
	result := sandbox.Result{ExitCode: statusFailure, Reason: sandbox.Refused}
	if err == nil {
		result.Reason = sandbox.SandboxFailed
		err = withClient(c, func(client *sandbox.Client) (err error) {
			result, err = do(client)
			return err
		})
	}
	if status, interrupted := interruptStatus(c.Context); interrupted && err != nil {
		result.ExitCode, result.Reason, result.Error = status, sandbox.Cancelled, "interrupted"
	} else if err != nil {
		result.Error = safetext.Line(err.Error())
	}
	if c.Bool("json") {
		err = result.WriteJSON(c.App.Writer)
	}
	if err == nil && result.ExitCode != 0 {
		return cli.Exit("", result.ExitCode)
	}
	return err
}

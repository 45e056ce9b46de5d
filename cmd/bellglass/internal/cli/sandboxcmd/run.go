package sandboxcmd

import (
	"cmp"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/cli/cliutil"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

const statusHelp = "The exit status is the command's; 124 after a timeout, 125 if bellglass refused or failed,\n" +
	"126 or 127 if the program could not be run or found, and 137 if memory ran out.\n\n"

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command in a new sandbox, and remove the sandbox",
		ArgsUsage: "IMAGE [COMMAND [ARG]...]",
		Description: "The image is pulled if need be. COMMAND replaces its entrypoint and its command.\n" + statusHelp +
			"Examples:\n" +
			"  bellglass run --timeout 30s python:3 python3 -c 'print(6 * 7)'\n" +
			"  bellglass run --json --workspace . node:22 npm test\n" +
			"  bellglass run --allow example.com curlimages/curl curl https://example.com\n" +
			"  bellglass run -it alpine sh",
		Flags:        slices.Concat(optionFlags(), commandFlags()),
		OnUsageError: callFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			options, cmd := flags.options(), flags.command()
			options.Progress = progressBar(c)
			return call(flags, func(client *sandbox.Client) (sandbox.Result, error) { return client.Run(c.Context, options, cmd) })
		},
	}
}

func execCommand() *cli.Command {
	return &cli.Command{
		Name:      "exec",
		Usage:     "run a command in a sandbox from 'bellglass start'",
		ArgsUsage: "ID COMMAND [ARG]...",
		Description: "With --timeout, all that the command has started ends with it, and the sandbox stays.\n" +
			"Without it, what the command leaves in the background runs on.\n" + statusHelp +
			"Example:\n" +
			"  bellglass exec --timeout 2m --json task-1 pytest -x",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "timeout", Usage: "end the command after `TIME`, such as 30s or 5m"},
			envFlag(),
		}, commandFlags()...),
		OnUsageError: callFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			cmd := flags.command()
			if cmd.Timeout, cmd.Env = flags.duration("timeout"), flags.environment(); len(cmd.Args) == 0 {
				flags.fail("expected a sandbox and a command")
			}
			return call(flags, func(client *sandbox.Client) (sandbox.Result, error) {
				return client.Exec(c.Context, c.Args().First(), cmd)
			})
		},
	}
}

// callFlagError keeps the promise of --json when the flags cannot be read.
func callFlagError(c *cli.Context, err error, _ bool) error {
	err = cliutil.FlagError(c, err, false)
	if !slices.Contains(c.Lineage()[1].Args().Slice(), "--json") {
		return err
	}
	result := sandbox.Result{ExitCode: cliutil.StatusFailure, Reason: sandbox.Refused, Error: safetext.Line(err.Error())}
	return cmp.Or(cliutil.PrintJSON(c, result), error(cli.Exit("", result.ExitCode)))
}

// call runs a command and reports on it. With --json, whatever goes wrong is
// told in the one object.
func call(flags flagReader, do func(*sandbox.Client) (sandbox.Result, error)) error {
	c, err := flags.Context, flags.err
	result := sandbox.Result{ExitCode: cliutil.StatusFailure, Reason: sandbox.Refused}
	if err == nil {
		result.Reason = sandbox.SandboxFailed
		err = withClient(c, func(client *sandbox.Client) (err error) {
			result, err = do(client)
			return err
		})
	}
	if status, interrupted := cliutil.InterruptStatus(c.Context); interrupted && err != nil {
		result.ExitCode, result.Error = status, "interrupted"
	} else if err != nil {
		result.Error = safetext.Line(err.Error())
	}
	if c.Bool("json") {
		err = cliutil.PrintJSON(c, result)
	}
	if err == nil && result.ExitCode != 0 {
		return cli.Exit("", result.ExitCode)
	}
	return err
}

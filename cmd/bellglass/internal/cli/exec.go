package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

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
			&cli.BoolFlag{Name: "keep-background", Usage: "spare what the command leaves running, if it ends before --timeout", DisableDefaultText: true},
			envFlag(),
		}, commandFlags()...),
		OnUsageError: callFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			cmd := flags.command()
			cmd.Timeout, cmd.Env, cmd.KeepBackground = flags.duration("timeout"), flags.environment(), c.Bool("keep-background")
			if !c.Args().Present() {
				flags.fail("expected a sandbox and a command")
			}
			return call(flags, func(client *sandbox.Client) (sandbox.Result, error) {
				return client.Exec(c.Context, c.Args().First(), cmd)
			})
		},
	}
}

package cli

import (
	"fmt"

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
			"Examples:\n" +
			"  bellglass exec --timeout 2m --json task-1 pytest -x\n" +
			"  bellglass exec --shell task-1 'cd src && . venv/bin/activate'\n" +
			"  bellglass exec -d task-1 npm run dev",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "timeout", Usage: "end the command after `TIME`, such as 30s or 5m"},
			&cli.BoolFlag{Name: "keep-background", Usage: "spare what the command leaves running, if it ends before --timeout", DisableDefaultText: true},
			&cli.BoolFlag{Name: "shell", Usage: "run COMMAND as a shell's line, and keep its folder and exported variables for the next", DisableDefaultText: true},
			&cli.BoolFlag{Name: "detach", Aliases: []string{"d"}, Usage: "start it as a background job, and print the job's ID", DisableDefaultText: true},
			envFlag(),
		}, commandFlags()...),
		OnUsageError: callFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			cmd := flags.command()
			cmd.Timeout, cmd.Env = flags.duration("timeout"), flags.environment()
			cmd.KeepBackground, cmd.Shell = c.Bool("keep-background"), c.Bool("shell")
			if !c.Args().Present() {
				flags.fail("expected a sandbox and a command")
			}
			if !c.Bool("detach") {
				return call(flags, func(client *sandbox.Client) (sandbox.Result, error) {
					return client.Exec(c.Context, c.Args().First(), cmd)
				})
			}
			err := startJob(flags, cmd)
			if err != nil && c.Bool("json") {
				return printFailure(c, err)
			}
			return err
		},
	}
}

func startJob(flags flagReader, cmd sandbox.Command) error {
	if cmd.Stdin != nil || cmd.Terminal || cmd.Timeout != 0 || cmd.MaxOutput != 0 {
		flags.fail("a job takes no -i, -t, --timeout or --max-output: read it with 'bellglass logs', and end it with 'bellglass kill'")
	}
	if flags.err != nil {
		return flags.err
	}
	c, id := flags.Context, flags.Args().First()
	cmd.Stdout, cmd.Stderr = nil, nil
	return withClient(c, func(client *sandbox.Client) error {
		job, err := client.StartJob(c.Context, id, cmd)
		switch {
		case err != nil:
		case c.Bool("json"):
			err = printJSON(c, struct {
				ID  string `json:"id"`
				Job string `json:"job"`
			}{id, job})
		default:
			_, err = fmt.Fprintln(c.App.Writer, job)
		}
		return err
	})
}

package cli

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func forkCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "fork",
		Usage:     "start a sandbox with a copy of another's files",
		ArgsUsage: "ID",
		Description: "It is 'snapshot save' and 'start --from' in one, keeps no snapshot, and prints the new sandbox's ID.\n" +
			"The fork has the other's profile, limits, user and variables, unless flags replace them. It has a\n" +
			"workspace, mounts, volumes, more hosts, secrets or ports only if it is given them.\n\n" +
			"Examples:\n" +
			"  bellglass fork --name try-1 task-1\n" +
			"  bellglass fork --name try-2 --workspace . --review task-1",
		Flags: slices.Concat(optionFlags(), reviewFlags(), []cli.Flag{
			&cli.StringFlag{Name: "idle-timeout", Usage: "end the fork when it has run no command, and has not been busy, for `TIME`", DefaultText: "the other's"},
			onIdleFlag(), processesFlag(), jsonFlag("print the ID in a JSON object"),
		}),
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			if c.NArg() != 1 {
				flags.fail("expected one sandbox")
			}
			options := flags.settings()
			flags.readReview(&options)
			options.OnIdle = sandbox.IdleAction(flags.text("on-idle"))
			if options.IdleTimeout = flags.duration("idle-timeout"); flags.err != nil {
				return flags.err
			}
			return withClient(c, func(client *sandbox.Client) error {
				forked, err := client.Fork(c.Context, c.Args().First(), options, snapshotOptions(c))
				if err != nil {
					return err
				} else if c.Bool("json") {
					return printJSON(c, forked)
				}
				noteLeftOut(c, "fork", forked.LeftOut)
				_, err = fmt.Fprintln(c.App.Writer, forked.ID)
				return err
			})
		},
	})
}

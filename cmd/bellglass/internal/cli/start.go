package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func startCommand() *cli.Command {
	return &cli.Command{
		Name:      "start",
		Usage:     "start a sandbox that keeps its scratch from one command to the next",
		ArgsUsage: "IMAGE",
		Description: "It prints the sandbox's ID, for exec, cp and rm.\n\n" +
			"Example:\n" +
			"  bellglass start --name task-1 --workspace . python:3",
		Flags: append(optionFlags(),
			&cli.StringFlag{Name: "idle-timeout", Usage: "end the sandbox when no command has run for `TIME`", DefaultText: "30m"}),
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			options := flags.options()
			options.IdleTimeout, options.Progress = flags.duration("idle-timeout"), progressBar(c)
			if c.NArg() > 1 {
				flags.fail("start takes an image alone; run %q with 'bellglass exec'", c.Args().Get(1))
			}
			if flags.err != nil {
				return flags.err
			}
			return withClient(c, func(client *sandbox.Client) error {
				id, err := client.Start(c.Context, options)
				if err == nil {
					_, err = fmt.Fprintln(c.App.Writer, id)
				}
				return err
			})
		},
	}
}

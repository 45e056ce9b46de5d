package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func logsCommand() *cli.Command {
	return &cli.Command{
		Name:      "logs",
		Usage:     "print the output of the command that 'bellglass start' was given",
		ArgsUsage: "ID",
		Description: "The sandbox keeps the last 1 MiB of both streams, for as long as it runs.\n\n" +
			"Example:\n" +
			"  bellglass logs --follow web",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on until the command ends", DisableDefaultText: true},
		},
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 {
				return usageError(c, "expected one sandbox")
			}
			return withClient(c, func(client *sandbox.Client) error {
				return client.Logs(c.Context, c.Args().First(), guardTerminal(c.App.Writer), c.Bool("follow"))
			})
		},
	}
}

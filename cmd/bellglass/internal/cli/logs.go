package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func logsCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "logs",
		Usage:     "print the output of a sandbox's server, or of a background job",
		ArgsUsage: "ID [JOB]",
		Description: "Without JOB it is the server's, or else the newest job's. The sandbox keeps the last 1 MiB\n" +
			"of both streams, for as long as it runs.\n\n" +
			"Examples:\n" +
			"  bellglass logs --follow web\n" +
			"  bellglass logs task-1 2",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on until the command ends", DisableDefaultText: true},
			jsonFlag("print one JSON object, or with --follow one for each piece"),
		},
		Action: func(c *cli.Context) error {
			id, job := c.Args().First(), c.Args().Get(1)
			if c.NArg() != 1 && (c.NArg() != 2 || job == "") {
				return usageError(c, "expected one sandbox, and at most one of its jobs")
			}
			return withClient(c, func(client *sandbox.Client) error {
				if c.Bool("json") {
					return client.ReadLog(c.Context, id, job, c.Bool("follow"), func(piece sandbox.LogPiece) error { return printJSON(c, piece) })
				}
				return client.Logs(c.Context, id, job, guardTerminal(c.App.Writer), c.Bool("follow"))
			})
		},
	})
}

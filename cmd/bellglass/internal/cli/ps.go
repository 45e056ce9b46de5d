package cli

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name:  "ps",
		Usage: "list the sandboxes from 'bellglass start' and 'bellglass run'",
		Description: "One that has ended is listed until 'bellglass rm' or the next 'bellglass start'.\n\n" +
			"Example:\n" +
			"  bellglass ps -q | xargs -r bellglass rm",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print the IDs alone", DisableDefaultText: true},
			jsonFlag("print a JSON array"),
		},
		Action: func(c *cli.Context) error {
			if c.NArg() > 0 {
				return usageError(c, "ps takes no arguments, but got %q", c.Args().First())
			}
			return withClient(c, func(client *sandbox.Client) error {
				all, err := client.List(c.Context)
				if err != nil {
					return err
				}
				return printList(c, all)
			})
		},
	}
}

func printList(c *cli.Context, all []sandbox.Info) error {
	if c.Bool("json") {
		return printJSON(c, all)
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 3, ' ', 0)
	// Flush reports write errors.
	if !c.Bool("quiet") {
		_, _ = fmt.Fprintln(table, "ID\tIMAGE\tAGE\tSTATE")
	}
	for _, info := range all {
		if c.Bool("quiet") {
			_, _ = fmt.Fprintln(table, info.ID)
			continue
		}
		state := "ended"
		if info.Running {
			state = "running"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", info.ID, safetext.Line(info.Image), time.Since(info.Created).Round(time.Second), state)
	}
	return table.Flush()
}

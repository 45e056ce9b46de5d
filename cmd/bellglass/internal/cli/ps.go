package cli

import (
	"fmt"
	"strings"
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
		Flags:  listFlags("print the IDs alone"),
		Before: noArguments,
		Action: func(c *cli.Context) error {
			return withClient(c, func(client *sandbox.Client) error {
				all, err := client.List(c.Context)
				if err != nil {
					return err
				}
				return printList(c, all, "ID\tIMAGE\tAGE\tSTATE", func(info sandbox.Info) []string {
					state := string(info.State)
					if info.Reason != "" {
						state += " (" + string(info.Reason) + ")"
					}
					return []string{info.ID, info.Image, age(info.Created), state}
				})
			})
		},
	}
}

func listFlags(quietUsage string) []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: quietUsage, DisableDefaultText: true},
		jsonFlag("print a JSON array"),
	}
}

func age(created time.Time) string { return time.Since(created).Round(time.Second).String() }

// printList prints a table, its first column or JSON, as listFlags ask.
func printList[T any](c *cli.Context, all []T, header string, row func(T) []string) error {
	if c.Bool("json") {
		return printJSON(c, all)
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 3, ' ', 0)
	// Flush reports write errors.
	if !c.Bool("quiet") {
		_, _ = fmt.Fprintln(table, header)
	}
	for _, each := range all {
		cells := row(each)
		if c.Bool("quiet") {
			cells = cells[:1]
		}
		for i := range cells {
			cells[i] = safetext.Line(cells[i])
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

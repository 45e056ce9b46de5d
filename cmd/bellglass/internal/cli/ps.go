package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

func listCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "ps",
		Usage:     "list the sandboxes, or the background jobs of one",
		ArgsUsage: "[ID]",
		Description: "A sandbox that has ended is listed until 'bellglass rm' or the next 'bellglass start',\n" +
			"and one with a review until 'bellglass rm' or 'bellglass discard'.\n\n" +
			"Examples:\n" +
			"  bellglass ps -q | xargs -r bellglass rm\n" +
			"  bellglass ps task-1",
		Flags: listFlags("print the IDs alone"),
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return usageError(c, "expected at most one sandbox")
			}
			return withClient(c, func(client *sandbox.Client) error {
				if c.Args().Present() {
					return listJobs(c, client)
				}
				return listSandboxes(c, client)
			})
		},
	})
}

func listSandboxes(c *cli.Context, client *sandbox.Client) error {
	all, err := client.List(c.Context)
	if err != nil {
		return err
	}
	header := "ID\tIMAGE\tAGE\tSTATE"
	hasPorts := slices.ContainsFunc(all, func(info sandbox.Info) bool { return len(info.Ports) > 0 })
	if hasPorts {
		header += "\tPORTS"
	}
	return printList(c, all, header, func(info sandbox.Info) []string {
		state := string(info.State)
		if info.Reason != "" {
			state += " (" + string(info.Reason) + ")"
		}
		if info.Review != "" {
			state += ", review of " + info.Review
		}
		cells := []string{info.ID, info.Image, age(info.Created), state}
		if hasPorts {
			cells = append(cells, portsCell(info.Ports))
		}
		return cells
	})
}

func listJobs(c *cli.Context, client *sandbox.Client) error {
	all, err := client.Jobs(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	return printList(c, all, "JOB\tPID\tAGE\tSTATE\tCOMMAND", func(job sandbox.Job) []string {
		state := "running"
		if !job.Running {
			state = fmt.Sprintf("ended (%d)", *job.ExitCode)
		}
		return []string{job.ID, strconv.Itoa(job.PID), age(job.Started), state, strings.Join(job.Args, " ")}
	})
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

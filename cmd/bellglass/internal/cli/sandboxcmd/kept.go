package sandboxcmd

import (
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/cli/cliutil"
	"github.com/bellglass/bellglass/internal/safetext"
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

func listCommand() *cli.Command {
	return &cli.Command{
		Name:  "ps",
		Usage: "list the sandboxes from 'bellglass start' and 'bellglass run'",
		Description: "One that has ended is listed until 'bellglass rm' or the next 'bellglass start'.\n\n" +
			"Example:\n" +
			"  bellglass ps -q | xargs -r bellglass rm",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print the IDs alone", DisableDefaultText: true},
			cliutil.JSONFlag("print a JSON array"),
		},
		Action: func(c *cli.Context) error {
			if c.NArg() > 0 {
				return cliutil.UsageError(c, "ps takes no arguments, but got %q", c.Args().First())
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
		return cliutil.PrintJSON(c, all)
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

func removeCommand() *cli.Command {
	return &cli.Command{
		Name:      "rm",
		Usage:     "kill sandboxes and remove them, with their scratch",
		ArgsUsage: "ID...",
		Description: "Example:\n" +
			"  bellglass rm task-1",
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return cliutil.UsageError(c, "expected a sandbox")
			}
			return withClient(c, func(client *sandbox.Client) (err error) {
				for _, id := range c.Args().Slice() {
					err = errors.Join(err, client.Remove(c.Context, id))
				}
				return err
			})
		},
	}
}

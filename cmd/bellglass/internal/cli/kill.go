package cli

import (
	"strconv"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/sandbox"
)

func killCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "kill",
		Usage:     "end a background job, and all that it started",
		ArgsUsage: "ID JOB",
		Description: "With KILL it waits until they have ended. The job's log stays.\n\n" +
			"Examples:\n" +
			"  bellglass kill task-1 2\n" +
			"  bellglass kill -s TERM task-1 2",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "signal", Aliases: []string{"s"}, Value: "KILL", Usage: "send `SIGNAL`, a name or a number"},
			jsonFlag("print the job's state as a JSON object"),
		},
		Action: func(c *cli.Context) error {
			if c.NArg() != 2 {
				return usageError(c, "expected a sandbox and one of its jobs")
			}
			signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(c.String("signal")), "SIG"))
			if number, err := strconv.Atoi(c.String("signal")); err == nil {
				signal = syscall.Signal(number)
			} else if signal == 0 {
				return usageError(c, "--signal takes a name such as TERM, or a number, not %q", c.String("signal"))
			}
			return withClient(c, func(client *sandbox.Client) error {
				job, err := client.KillJob(c.Context, c.Args().First(), c.Args().Get(1), signal)
				if err == nil && c.Bool("json") {
					return printJSON(c, job)
				}
				return err
			})
		},
	})
}

package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

func allowCommand() *cli.Command {
	return &cli.Command{
		Name:      "allow",
		Usage:     "show or change the hosts that a running sandbox may reach",
		ArgsUsage: "ID [HOST...]",
		Description: "Opens each HOST, written as for --allow, and prints all that are then open. To close a host\n" +
			"resets its connections. The sandbox must have been started with at least one host.\n\n" +
			"Examples:\n" +
			"  bellglass allow task-1 @npm api.example.com\n" +
			"  bellglass allow task-1 --remove @npm\n" +
			"  bellglass allow task-1 --none",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "remove", Usage: "close `HOST`, on all of its ports unless one is given"},
			&cli.BoolFlag{Name: "none", Usage: "close every host but those that this command opens", DisableDefaultText: true},
			jsonFlag("print one JSON object"),
		},
		Action: func(c *cli.Context) error {
			change := sandbox.HostsChange{RemoveAll: c.Bool("none"), Remove: splitHosts(c.StringSlice("remove")), Add: splitHosts(c.Args().Tail())}
			if !c.Args().Present() {
				return usageError(c, "expected a sandbox")
			}
			if i := slices.IndexFunc(change.Add, func(host string) bool { return strings.HasPrefix(host, "-") }); i >= 0 {
				return usageError(c, "expected a host, not %s", change.Add[i])
			}
			return withClient(c, func(client *sandbox.Client) error {
				hosts, err := client.ChangeHosts(c.Context, c.Args().First(), change)
				if err != nil {
					return err
				}
				return printHosts(c, hosts)
			})
		},
	}
}

func printHosts(c *cli.Context, hosts sandbox.Hosts) error {
	if c.Bool("json") {
		return printJSON(c, hosts)
	}
	if hosts.Outage != "" {
		_, _ = fmt.Fprintln(c.App.ErrWriter, "bellglass: no host can be reached just now:", safetext.Line(hosts.Outage))
	}
	for _, host := range hosts.Allow {
		if _, err := fmt.Fprintln(c.App.Writer, safetext.Line(host)); err != nil {
			return err
		}
	}
	return nil
}

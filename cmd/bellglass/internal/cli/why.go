package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/diagnose"
	"github.com/bellglass/bellglass/internal/fault"
)

func whyCommand() *cli.Command {
	return &cli.Command{
		Name:  "why",
		Usage: "say what a sandbox was denied and how it ended, and what would allow it",
		Description: targetHelp + " Without one, it is the latest sandbox.\n\n" +
			"Examples:\n" +
			"  bellglass why\n" +
			"  bellglass why team-a/worker",
		Flags: []cli.Flag{jsonFlag("print all of it as one JSON object")},
		Action: func(c *cli.Context) error {
			query, err := readQuery(c)
			if err != nil {
				return err
			}
			var summary diagnose.Summary
			switch found, err := query.Latest(diagnose.Visitor{Record: summary.Add, Damaged: warnOfDamage(c)}); {
			case err != nil:
				return err
			case !found:
				return fault.Failf("'bellglass audit' shows what there is", "no record in %s matches", query.Dir)
			case c.Bool("json"):
				return printJSON(c, summary.Report)
			}
			_, err = fmt.Fprint(c.App.Writer, summary.String())
			return err
		},
	}
}

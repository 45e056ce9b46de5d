package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/verify"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox"
)

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name:  "verify",
		Usage: "prove each control from inside a real sandbox",
		Description: "It needs no image and sends nothing to the network. Under a profile that allows hosts, it\n" +
			"also tries the gateway, against a listener of its own on loopback. If any control is\n" +
			"broken it exits with 1.\n\n" +
			"Examples:\n" +
			"  bellglass verify --profile strict\n" +
			"  bellglass verify --runtime io.containerd.runc.v2",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "profile", Usage: "use `PROFILE`, a name or a file", DefaultText: "the config's", TakesFile: true},
			&cli.StringFlag{Name: "runtime", Usage: "try `RUNTIME`, to compare", Value: wire.Runtime},
			&cli.BoolFlag{Name: "egress", Usage: "try the gateway even if the profile allows no host", DisableDefaultText: true},
			&cli.BoolFlag{Name: "docker", Usage: "start the container through Docker", DisableDefaultText: true},
			jsonFlag("print the report as JSON"),
		},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			d, err := daemon.Find(c.String("address"))
			if err != nil {
				return err
			}
			var report verify.Report
			options := verify.Options{Runtime: c.String("runtime"), Profile: c.String("profile"), Egress: c.Bool("egress")}
			if c.Bool("docker") {
				report, err = verify.Docker(c.Context, d, options)
			} else {
				err = withClient(c, func(client *sandbox.Client) (err error) {
					report, err = verify.Run(c.Context, client, d, options)
					return err
				})
			}
			if err == nil {
				err = printReport(c, report)
			}
			if err == nil && report.Broken() > 0 {
				return errVerdict
			}
			return err
		},
	}
}

func printReport(c *cli.Context, report verify.Report) error {
	if c.Bool("json") {
		return printJSON(c, report)
	}
	var text strings.Builder
	for _, finding := range report.Controls {
		fmt.Fprintf(&text, "%-18s %-6s  %s\n", safetext.Line(finding.Control), finding.Verdict(), safetext.Line(finding.Detail))
	}
	if broken, all := report.Broken(), len(report.Controls); broken > 0 {
		fmt.Fprintf(&text, "\n%d of %d controls are broken under %s.\n", broken, all, c.String("runtime"))
	} else {
		fmt.Fprintf(&text, "\nAll %d controls hold under %s.\n", all, c.String("runtime"))
	}
	if report.NotChecked != "" {
		fmt.Fprintf(&text, "Not checked: %s\n", safetext.Line(report.NotChecked))
	}
	_, err := fmt.Fprint(c.App.Writer, text.String())
	return err
}

package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/doctor"
	"github.com/bellglass/bellglass/internal/safetext"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check that this machine can run sandboxes, and say how to fix it",
		Description: "It checks the kernel, containerd, the shim, the config, runsc and cgroups, then starts a\n" +
			"sandbox, also through Docker if that is there. If any check fails it exits with 1.\n\n" +
			"Example:\n" +
			"  sudo bellglass doctor",
		Flags:  []cli.Flag{jsonFlag("print the checks as JSON")},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			checks := doctor.Run(c.Context, c.String("address"), c.String("namespace"))
			if c.Err() != nil {
				return c.Err()
			}
			err := printChecks(c, checks)
			if err == nil && slices.ContainsFunc(checks, doctor.Check.Failed) {
				return errVerdict
			}
			return err
		},
	}
}

func printChecks(c *cli.Context, checks []doctor.Check) error {
	if c.Bool("json") {
		return printJSON(c, struct {
			Version int            `json:"version"`
			Checks  []doctor.Check `json:"checks"`
		}{1, checks})
	}
	var text strings.Builder
	for _, check := range checks {
		status := string(check.Status)
		if check.Failed() {
			status = strings.ToUpper(status)
		}
		fmt.Fprintf(&text, "%-11s %-8s %s\n", check.Name, status, safetext.Line(check.Detail))
		if check.Fix != "" {
			fmt.Fprintf(&text, "%20s fix: %s\n", "", safetext.Line(check.Fix))
		}
	}
	_, err := fmt.Fprint(c.App.Writer, text.String())
	return err
}

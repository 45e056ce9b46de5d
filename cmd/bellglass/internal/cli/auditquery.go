package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/diagnose"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
)

const targetHelp = "ID is a container's ID or its start, its name in nerdctl or Docker, or NAMESPACE/POD."

// readQuery reads what both commands take.
func readQuery(c *cli.Context) (q diagnose.Query, err error) {
	q.Target = c.Args().First()
	if c.NArg() > 1 || c.NArg() == 1 && q.Target == "" {
		return q, usageError(c, "expected one container's ID or name")
	}
	var valid bool
	if q.Trace, valid = spec.TraceID(c.String("trace")); c.IsSet("trace") && (!valid || q.Trace == "") {
		return q, usageError(c, "%q is not a trace ID", c.String("trace"))
	}
	q.Dir, err = auditFolder(c)
	return q, err
}

// auditFolder asks containerd whose logs are meant, but does not need it.
func auditFolder(c *cli.Context) (string, error) {
	if c.IsSet("dir") {
		if _, err := os.Stat(c.String("dir")); err != nil {
			return "", fault.Failf("give --dir a folder of logs", "%w", err)
		}
		return c.String("dir"), nil
	}
	d, err := daemon.Assume(c.String("address"))
	if err != nil {
		return "", err
	}
	config, err := profiles.ConfigFor(d)
	if err != nil {
		return "", err
	}
	return config.AuditFolder(d)
}

func warnOfDamage(c *cli.Context) func(string, int) {
	return func(path string, lines int) {
		_, _ = fmt.Fprintf(c.App.ErrWriter, "bellglass: skipped damaged lines in %s: %d\n", safetext.Line(path), lines)
	}
}

// readsAuditLog adds what audit and why share.
func readsAuditLog(command *cli.Command) *cli.Command {
	command.ArgsUsage = "[ID]"
	command.Flags = append(command.Flags,
		&cli.StringFlag{Name: "trace", Usage: "keep to the calls with the trace `ID`"},
		&cli.StringFlag{Name: "dir", Usage: "read the logs in `DIR`", DefaultText: "the config's audit_dir", TakesFile: true},
		addressFlag())
	command.Action = interruptible(command.Action)
	return command
}

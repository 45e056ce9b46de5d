// Package auditcmd holds the commands that read the audit log.
package auditcmd

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/cli/cliutil"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/diagnose"
	"github.com/bellglass/bellglass/internal/engine"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/spec"
)

const targetHelp = "ID is a container's ID or its start, a nerdctl name, or NAMESPACE/POD."

// Commands returns audit and why.
func Commands() []*cli.Command {
	all := []*cli.Command{auditCommand(), whyCommand()}
	for _, command := range all {
		command.ArgsUsage = "[ID]"
		command.Flags = append(command.Flags,
			&cli.StringFlag{Name: "trace", Usage: "keep to the calls with the trace `ID`"},
			&cli.StringFlag{Name: "dir", Usage: "read the logs in `DIR`", DefaultText: "the config's audit_dir", TakesFile: true},
			cliutil.AddressFlag())
		command.Action = cliutil.Interruptible(command.Action)
	}
	return all
}

// readQuery reads what both commands take.
func readQuery(c *cli.Context) (q diagnose.Query, err error) {
	q.Target = c.Args().First()
	if c.NArg() > 1 || c.NArg() == 1 && q.Target == "" {
		return q, cliutil.UsageError(c, "expected one container's ID or name")
	}
	var valid bool
	if q.Trace, valid = spec.TraceID(c.String("trace")); c.IsSet("trace") && !valid {
		return q, cliutil.UsageError(c, "%q is not a trace ID", c.String("trace"))
	}
	q.Dir, err = folder(c)
	return q, err
}

// folder asks containerd whose logs are meant, but does not need it.
func folder(c *cli.Context) (string, error) {
	if c.IsSet("dir") {
		if _, err := os.Stat(c.String("dir")); err != nil {
			return "", cliutil.WithHint(err, "give --dir a folder of logs")
		}
		return c.String("dir"), nil
	}
	client, err := engine.Connect(c.Context, c.String("address"), "")
	if err == nil {
		defer func() { _ = client.Close() }()
		return client.AuditFolder()
	}
	if c.IsSet("address") {
		return "", err
	}
	config, err := cliutil.Config(c)
	if err != nil {
		return "", err
	}
	if own, err := engine.AuditFolder(config, true); err == nil && os.Geteuid() != 0 {
		if _, err := os.Stat(own); err == nil {
			return own, nil
		}
	}
	return engine.AuditFolder(config, false)
}

func warnOfDamage(c *cli.Context) func(string, int) {
	return func(path string, lines int) {
		_, _ = fmt.Fprintf(c.App.ErrWriter, "bellglass: skipped damaged lines in %s: %d\n", safetext.Line(path), lines)
	}
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/spec/invariants"
)

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "show what the shim would change in an OCI spec, or why it would refuse it",
		ArgsUsage: "config.json | BUNDLE | -",
		Description: "It reads an OCI spec, or what 'ctr containers info' or 'nerdctl inspect --mode=native'\n" +
			"prints, and changes nothing. Host paths are judged on this machine. The image is the\n" +
			"spec's root folder, and counts as empty if that is missing. A refusal exits with 1.\n\n" +
			"Examples:\n" +
			"  bellglass explain --profile strict config.json\n" +
			"  nerdctl inspect --mode=native web | bellglass explain -",
		Flags: []cli.Flag{
			configFlag(),
			&cli.StringFlag{Name: "profile", Usage: "harden for `PROFILE`, a name or a file", DefaultText: "the one that the shim would pick"},
			&cli.BoolFlag{Name: "json", Usage: "print the hardened spec instead of the changes", DisableDefaultText: true},
		},
		Action: explain,
	}
}

func explain(c *cli.Context) error {
	if c.NArg() != 1 {
		return usageError(c, "expected one spec, found %d", c.NArg())
	}
	request, err := readRequest(c, c.Args().First())
	if err != nil {
		return err
	}
	if request.Config, err = loadConfig(c); err != nil {
		return err
	}
	if c.IsSet("profile") {
		request.Profile, err = loadProfile(c, request.Config, c.String("profile"))
	} else {
		request.Profile, err = spec.SelectProfile(request, nil)
	}
	if err != nil {
		return printRefusal(c, err)
	}
	result, err := spec.Harden(request)
	if err != nil {
		return printRefusal(c, err)
	}
	context := invariants.Context{Bundle: request.Bundle, Profile: request.Profile, AllowedHooks: request.Config.AllowedHooks, LayersInMemory: result.Layers.InMemory()}
	if violations := invariants.Check(result.Spec, context); len(violations) > 0 {
		return fault.Failf("this is a fault in bellglass; please report it, with the spec", "the hardened spec breaks invariants: %v", violations)
	}
	if c.Bool("json") {
		return writeJSON(c.App.Writer, result.Spec)
	}
	return printChanges(c.App.Writer, request.Profile, result.Changes)
}

// printRefusal prints a refusal as the shim words it, and passes other errors on.
func printRefusal(c *cli.Context, err error) error {
	refusal, ok := errors.AsType[*spec.Refusal](err)
	if !ok {
		return err
	}
	out := c.App.Writer
	if c.Bool("json") {
		out = c.App.ErrWriter // whatever reaches a pipe must be a hardened spec
	}
	if _, err := fmt.Fprintln(out, refusal); err != nil {
		return err
	}
	return errVerdict
}

func printChanges(out io.Writer, profile *profiles.Profile, changes []wire.Change) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	// Flush reports write errors.
	_, _ = fmt.Fprintf(table, "bellglass would run this under the profile %q, with these changes:\n", profile.Name)
	for _, change := range changes {
		_, _ = fmt.Fprintf(table, "  %s\t%s\n", change.Rule, safetext.Line(change.Detail))
	}
	_, _ = fmt.Fprintln(table, "The result, read as runc would read it, meets every invariant.")
	return table.Flush()
}

package cli

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

func diffCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "diff",
		Usage:     "print what a sandbox has changed, as a patch that 'git apply' takes",
		ArgsUsage: "NAME [PATH]...",
		Description: "It compares a workspace under --review with what the sandbox has made of it, and else a running\n" +
			"sandbox's working folder with its image. Paths count from the top of that folder. Conflicts, commits\n" +
			"and what is held back go to standard error. A terminal gets colours and $PAGER, and no control codes.\n\n" +
			"Examples:\n" +
			"  bellglass diff task-1\n" +
			"  bellglass diff --stat task-1 src\n" +
			"  bellglass diff task-1 >task-1.patch",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "stat", Usage: "list the changed paths in place of the patch", DisableDefaultText: true},
			jsonFlag("print the changes, and the patch unless --stat, in a JSON object"),
		},
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return usageError(c, "expected a sandbox")
			}
			return withClient(c, func(client *sandbox.Client) error { return diff(c, client) })
		},
	})
}

func diff(c *cli.Context, client *sandbox.Client) error {
	id, options := c.Args().First(), sandbox.DiffOptions{Paths: c.Args().Tail(), Remember: true}
	if !c.Bool("json") && isTerminal(c.App.Writer) {
		return diffOnTerminal(c, client, options)
	}
	var patch patchInMemory
	switch {
	case c.Bool("stat"):
	case c.Bool("json"):
		options.Patch = &patch
	default:
		options.Patch = c.App.Writer
	}
	changes, err := client.Diff(c.Context, id, options)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printDiffJSON(c, changes, patch.text.String())
	case c.Bool("stat"):
		err = printStat(c.App.Writer, changes)
	}
	printRemarks(c.App.ErrWriter, id, changes)
	return err
}

// patchInMemory is bounded, since the sandbox decides how long a patch is.
type patchInMemory struct{ text strings.Builder }

func (p *patchInMemory) Write(more []byte) (int, error) {
	const most = 128 << 20
	if p.text.Len()+len(more) > most {
		return 0, fault.Refusef("add --stat, name paths, or leave out --json", "the patch is longer than the %d MiB that fit in JSON", most>>20)
	}
	return p.text.Write(more)
}

func printDiffJSON(c *cli.Context, changes sandbox.Changes, patch string) error {
	out := struct {
		sandbox.Changes
		Patch *string `json:"patch,omitempty"`
		// Base64 stands in where a JSON string would change the patch's bytes.
		Base64 string `json:"patch_base64,omitempty"`
	}{Changes: changes}
	if !utf8.ValidString(patch) {
		out.Base64 = base64.StdEncoding.EncodeToString([]byte(patch))
	} else if !c.Bool("stat") {
		out.Patch = &patch
	}
	return printJSON(c, out)
}

func printStat(out io.Writer, changes sandbox.Changes) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) // Flush reports write errors
	var added, removed int
	for _, change := range changes.Files {
		amount := fmt.Sprintf("+%d -%d", change.Added, change.Removed)
		switch added, removed = added+change.Added, removed+change.Removed; {
		case change.Binary:
			amount = "binary"
		case change.Kind() == "folder":
			amount = "folder"
		case change.After != nil && change.After.Target != "":
			amount = "-> " + safetext.Line(change.After.Target)
		}
		if change.Before != nil && change.After != nil && change.Before.Kind == change.After.Kind && change.Before.Mode != change.After.Mode {
			amount += fmt.Sprintf(", mode %s to %s", change.Before.Mode, change.After.Mode)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", verbOf(change), safetext.Line(change.Path), amount)
	}
	_, _ = fmt.Fprintf(table, "%s, +%d -%d\n", countOf(changes), added, removed)
	return table.Flush()
}

func verbOf(change sandbox.Change) string {
	switch {
	case change.Before == nil:
		return "added"
	case change.After == nil:
		return "removed"
	}
	return "changed"
}

func countOf(changes sandbox.Changes) string {
	if len(changes.Files) == 1 {
		return "1 change"
	}
	return fmt.Sprintf("%d changes", len(changes.Files))
}

// printRemarks tells all that a patch does not.
func printRemarks(out io.Writer, id string, changes sandbox.Changes) {
	remark := func(format string, args ...any) {
		_, _ = fmt.Fprintln(out, "bellglass:", safetext.Line(fmt.Sprintf(format, args...))) // the exit status does not depend on it
	}
	if changes.Interrupted {
		remark("an apply was interrupted: finish it with 'bellglass apply %s', or take it back with 'bellglass undo %[1]s'", id)
	}
	for _, change := range changes.Files {
		if change.NotInPatch != "" {
			remark("not in the patch: %q: %s", change.Path, change.NotInPatch)
		}
	}
	for _, ref := range changes.Refs {
		remark("git: %q: %s -> %s", ref.Path, cmp.Or(ref.Before, "none"), cmp.Or(ref.After, "none"))
	}
	if changes.GitFiles > 0 {
		remark("git: commits and the index (%d files) go with the changes, but are in no patch", changes.GitFiles)
	}
	for _, held := range changes.HeldBack {
		remark("held back: %q: %s", held.Path, held.Reason)
	}
	for _, conflict := range changes.Conflicts {
		remark("conflict: %q: %s", conflict.Path, conflict.Reason)
	}
}

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

// standardStream stands for standard input or output, in place of a path.
const standardStream = "-"

func copyCommand() *cli.Command {
	return &cli.Command{
		Name:      "cp",
		Usage:     "copy a file or a folder into or out of a sandbox",
		ArgsUsage: "PATH ID:PATH | ID:PATH PATH",
		Description: "As with cp -r, the copy lands at the second path, or in it if that is a folder, and DIR/.\n" +
			"stands for a folder's contents. The path - is one file's content, on standard input or\n" +
			"output. A link comes out only if it stays inside the copy, and a setuid bit never does.\n" +
			"If anything is left out, it is named and the exit status is 1.\n\n" +
			"Examples:\n" +
			"  bellglass cp data.csv task-1:/tmp\n" +
			"  bellglass cp task-1:/tmp/report .\n" +
			"  echo 'print(42)' | bellglass cp - task-1:/tmp/main.py",
		Flags:        []cli.Flag{jsonFlag("print what was copied, and what was not, as JSON")},
		OnUsageError: jsonFlagError,
		Action: func(c *cli.Context) error {
			copied, err := copyAsAsked(c)
			return reportCopy(c, copied, err)
		},
	}
}

func copyAsAsked(c *cli.Context) (copied sandbox.Copied, err error) {
	from, source := splitPlace(c.Args().Get(0))
	to, target := splitPlace(c.Args().Get(1))
	switch {
	case c.NArg() != 2 || (from == "") == (to == "") || source == "" || target == "":
		return copied, usageError(c, "expected two paths, one of them as ID:PATH")
	case to == "" && target == standardStream && c.Bool("json"):
		return copied, usageError(c, "--json and - both need standard output")
	}
	err = withClient(c, func(client *sandbox.Client) (err error) {
		switch {
		case to != "" && source == standardStream:
			copied, err = client.WriteFile(c.Context, to, target, c.App.Reader)
		case to != "":
			copied, err = client.Upload(c.Context, to, source, target)
		case target == standardStream:
			copied, err = client.ReadFile(c.Context, from, source, guardTerminal(c.App.Writer))
		default:
			copied, err = client.Download(c.Context, from, source, target)
		}
		return err
	})
	return copied, err
}

// reportCopy names what is missing, also after an interrupt.
func reportCopy(c *cli.Context, copied sandbox.Copied, err error) error {
	if c.Bool("json") {
		err = errors.Join(err, printCopy(c, copied, err))
	} else {
		warn := func(format string, args ...any) {
			_, _ = fmt.Fprintln(c.App.ErrWriter, "bellglass:", safetext.Line(fmt.Sprintf(format, args...)))
		}
		for _, omission := range copied.Omissions {
			warn("skipped %s: %s", omission.Path, omission.Reason)
		}
		if more := copied.Omitted - int64(len(copied.Omissions)); more > 0 {
			warn("skipped %d more, %d in all", more, copied.Omitted)
		}
		if _, interrupted := interruptStatus(c.Context); interrupted && err != nil {
			warn("%v", err)
		}
	}
	if err == nil && copied.Omitted > 0 {
		return errVerdict
	}
	return err
}

func printCopy(c *cli.Context, copied sandbox.Copied, err error) error {
	// JSON would turn two names that are not UTF-8 into the same one.
	shown := []sandbox.Omission{}
	for _, omission := range copied.Omissions {
		shown = append(shown, sandbox.Omission{Path: safetext.Line(omission.Path), Reason: safetext.Line(omission.Reason)})
	}
	copied.Omissions = shown
	return printJSON(c, struct {
		Version  int  `json:"version"`
		Complete bool `json:"complete"`
		sandbox.Copied
		Error *string `json:"error"`
	}{1, err == nil && copied.Omitted == 0, copied, sentenceOf(err)})
}

// sentenceOf is an error for JSON, where none is null.
func sentenceOf(err error) *string {
	if err == nil {
		return nil
	}
	return new(safetext.Line(err.Error()))
}

// splitPlace reads ID:PATH. As with scp, a slash before the colon makes it a
// path of the host.
func splitPlace(place string) (id, path string) {
	id, path, found := strings.Cut(place, ":")
	if !found || id == "" || strings.Contains(id, "/") {
		return "", place
	}
	return id, cmp.Or(path, ".")
}

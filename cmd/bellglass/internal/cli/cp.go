package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

func copyCommand() *cli.Command {
	return &cli.Command{
		Name:      "cp",
		Usage:     "copy a file or a folder into or out of a sandbox",
		ArgsUsage: "PATH ID:PATH | ID:PATH PATH",
		Description: "As with cp -r, the copy lands at the second path, or in it if that is a folder, and DIR/.\n" +
			"stands for a folder's contents. Links, special files and setuid bits never come out.\n\n" +
			"Examples:\n" +
			"  bellglass cp data.csv task-1:/tmp\n" +
			"  bellglass cp task-1:/tmp/report .",
		Action: func(c *cli.Context) error {
			from, source := splitPlace(c.Args().Get(0))
			to, target := splitPlace(c.Args().Get(1))
			if c.NArg() != 2 || (from == "") == (to == "") || source == "" || target == "" {
				return usageError(c, "expected two paths, one of them as ID:PATH")
			}
			return withClient(c, func(client *sandbox.Client) error {
				if to != "" {
					return client.CopyIn(c.Context, to, source, target)
				}
				skipped, err := client.CopyOut(c.Context, from, source, target)
				for _, name := range skipped {
					_, _ = fmt.Fprintf(c.App.ErrWriter, "bellglass: skipped %s, a link or a special file\n", safetext.Line(name))
				}
				return err
			})
		},
	}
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

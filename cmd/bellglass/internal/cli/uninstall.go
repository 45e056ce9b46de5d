package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install"
)

func uninstallCommand() *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "take back what install did",
		Description: "Files get their old bytes back; one that you have edited since keeps your edits.\n" +
			"Running sandboxes run on.\n\n" +
			"Example:\n" +
			"  sudo bellglass uninstall --dry-run",
		Flags:  targetFlags(),
		Action: withTarget(func(c *cli.Context, target install.Target) error { return install.Uninstall(c.Context, target) }),
	}
}

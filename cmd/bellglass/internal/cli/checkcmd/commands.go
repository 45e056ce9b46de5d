// Package checkcmd holds the commands that check an installation.
package checkcmd

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/cli/cliutil"
)

// Commands returns doctor and verify.
func Commands() []*cli.Command {
	all := []*cli.Command{doctorCommand(), verifyCommand()}
	for _, command := range all {
		action := command.Action
		command.Flags = append(command.Flags, cliutil.ContainerdFlags()...)
		command.Action = cliutil.Interruptible(func(c *cli.Context) error {
			if c.NArg() > 0 {
				return cliutil.UsageError(c, "%s takes no arguments, but got %q", c.Command.Name, c.Args().First())
			}
			return action(c)
		})
	}
	return all
}

package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func removeCommand() *cli.Command {
	return &cli.Command{
		Name:      "rm",
		Usage:     "kill sandboxes and remove them, with their scratch",
		ArgsUsage: "ID...",
		Description: "Example:\n" +
			"  bellglass rm task-1",
		Action: removeEach("a sandbox", (*sandbox.Client).Remove),
	}
}

// removeEach goes on past an argument that fails.
func removeEach(what string, remove func(*sandbox.Client, context.Context, string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if !c.Args().Present() {
			return usageError(c, "expected %s", what)
		}
		return withClient(c, func(client *sandbox.Client) (err error) {
			for _, name := range c.Args().Slice() {
				err = errors.Join(err, remove(client, c.Context, name))
			}
			return err
		})
	}
}

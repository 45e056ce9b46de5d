package cli

import (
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
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return usageError(c, "expected a sandbox")
			}
			return withClient(c, func(client *sandbox.Client) (err error) {
				for _, id := range c.Args().Slice() {
					err = errors.Join(err, client.Remove(c.Context, id))
				}
				return err
			})
		},
	}
}

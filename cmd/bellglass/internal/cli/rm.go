package cli

import (
	"cmp"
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
		Flags:        []cli.Flag{jsonFlag("print a JSON object that lists what was removed")},
		OnUsageError: jsonFlagError,
		Action:       removeEach("a sandbox", (*sandbox.Client).Remove),
	}
}

// removeEach goes on past an argument that fails.
func removeEach(what string, remove func(*sandbox.Client, context.Context, string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		removed, err := []string{}, usageError(c, "expected %s", what)
		if c.Args().Present() {
			err = withClient(c, func(client *sandbox.Client) (err error) {
				for _, name := range c.Args().Slice() {
					failed := remove(client, c.Context, name)
					if err = errors.Join(err, failed); failed == nil {
						removed = append(removed, name)
					}
				}
				return err
			})
		}
		if !c.Bool("json") {
			return err
		}
		return cmp.Or(printJSON(c, struct {
			Removed []string `json:"removed"`
			failure
		}{removed, failureOf(c, err)}), silently(err))
	}
}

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
		Description: "It refuses a sandbox whose review has changes that are not applied.\n\n" +
			"Example:\n" +
			"  bellglass rm task-1",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "force", Aliases: []string{"f"}, Usage: "drop such changes too", DisableDefaultText: true},
			&cli.BoolFlag{Name: "keep-review", Usage: "remove only the sandbox, and leave its review", DisableDefaultText: true},
			jsonFlag("print a JSON object that lists what was removed"),
		},
		OnUsageError: jsonFlagError,
		Action: func(c *cli.Context) error {
			remove := (*sandbox.Client).Remove
			if c.Bool("keep-review") {
				remove = (*sandbox.Client).RemoveKeepingReview
			} else if c.Bool("force") {
				remove = (*sandbox.Client).ForceRemove
			}
			return removeEach("a sandbox", remove)(c)
		},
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

package cli

import (
	"cmp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func volumeCommand() *cli.Command {
	return &cli.Command{
		Name:  "volume",
		Usage: "list and remove the volumes that --volume has made",
		Description: "Example:\n" +
			"  bellglass volume ls",
		Subcommands: []*cli.Command{
			usesContainerd(failsAsJSON(&cli.Command{
				Name:  "ls",
				Usage: "list the volumes, and the sandboxes that use them",
				Description: "Example:\n" +
					"  bellglass volume ls --json",
				Flags:  listFlags("print the names alone"),
				Before: noArguments,
				Action: func(c *cli.Context) error {
					return withClient(c, func(client *sandbox.Client) error {
						all, err := client.Volumes(c.Context)
						if err != nil {
							return err
						}
						return printList(c, all, "NAME\tAGE\tUSED BY", func(v sandbox.VolumeInfo) []string {
							return []string{v.Name, age(v.Created), cmp.Or(strings.Join(v.UsedBy, ","), "-")}
						})
					})
				},
			})),
			usesContainerd(&cli.Command{
				Name:      "rm",
				Usage:     "delete volumes that no sandbox uses, with their files",
				ArgsUsage: "NAME...",
				Description: "Example:\n" +
					"  bellglass volume rm cache",
				Flags:        []cli.Flag{jsonFlag("print a JSON object that lists what was removed")},
				OnUsageError: jsonFlagError,
				Action:       removeEach("a volume", (*sandbox.Client).RemoveVolume),
			}),
		},
	}
}

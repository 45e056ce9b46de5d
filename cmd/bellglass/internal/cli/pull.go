package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

func pullCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "pull",
		Usage:     "get an image ahead of its first use, or update it",
		ArgsUsage: "IMAGE",
		Description: "run and start pull only an image that is missing. This always asks the registry, and\n" +
			"prints the image's name and digest.\n\n" +
			"Example:\n" +
			"  bellglass pull python:3",
		Flags: []cli.Flag{jsonFlag("print them as JSON")},
		Action: func(c *cli.Context) error {
			if c.NArg() != 1 {
				return usageError(c, "expected one image, found %d", c.NArg())
			}
			return withClient(c, func(client *sandbox.Client) error {
				image, err := client.Pull(c.Context, c.Args().First(), progressBar(c))
				if err != nil {
					return err
				}
				if c.Bool("json") {
					return printJSON(c, struct {
						Version int `json:"version"`
						sandbox.Image
					}{1, image})
				}
				_, err = fmt.Fprintln(c.App.Writer, safetext.Line(image.Name+" "+image.Digest))
				return err
			})
		},
	})
}

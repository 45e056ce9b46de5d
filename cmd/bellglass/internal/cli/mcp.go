package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/mcp"
	"github.com/bellglass/bellglass/sandbox"
)

func mcpCommand() *cli.Command {
	return &cli.Command{
		Name:      "mcp",
		Usage:     "give an MCP client a sandbox, over standard input and output",
		ArgsUsage: "IMAGE",
		Description: "Put this command in the client's config. The model gets tools that run commands and Python, and\n" +
			"read and write files. The flags alone decide what the sandbox may reach, and it goes when the client does.\n\n" +
			"Examples:\n" +
			"  bellglass mcp python:3\n" +
			"  bellglass mcp --from tools\n" +
			"  bellglass mcp --workspace /home/me/app --review --allow registry.npmjs.org node:22",
		Flags: slices.Concat(optionFlags(), reviewFlags(), []cli.Flag{
			fromFlag(), filesOnlyFlag(),
			&cli.StringFlag{Name: "idle-timeout", Usage: "end the sandbox when it has run no command, and has not been busy, for `TIME`", DefaultText: "none, or 30m to suspend"},
			onIdleFlag(),
		}),
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			options := flags.options()
			flags.readReview(&options)
			options.IdleTimeout, options.OnIdle = flags.duration("idle-timeout"), sandbox.IdleAction(flags.text("on-idle"))
			if c.IsSet("from") && c.Args().Present() {
				flags.fail("--from stands for the image, so leave out %q", c.Args().First())
			} else if c.NArg() > 1 {
				flags.fail("expected nothing after the image %s, not %q: the flags come first", c.Args().First(), c.Args().Get(1))
			}
			if flags.err != nil {
				return flags.err
			}
			return withClient(c, func(client *sandbox.Client) error {
				return mcp.Serve(c.Context, client, options, c.App.Reader, c.App.Writer, c.App.ErrWriter)
			})
		},
	}
}

package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func startCommand() *cli.Command {
	return failsAsJSON(&cli.Command{
		Name:      "start",
		Usage:     "start a sandbox that keeps its scratch from one command to the next",
		ArgsUsage: "IMAGE [COMMAND [ARG]...]",
		Description: "It prints the sandbox's ID, for exec, cp, logs and rm. COMMAND runs in the background, as a\n" +
			"server would. Without it or --image-command, nothing of the image's runs.\n\n" +
			"Examples:\n" +
			"  bellglass start --name task-1 --workspace . python:3\n" +
			"  bellglass start --name task-2 --from tools\n" +
			"  bellglass start --name web python:3 python3 -m http.server\n" +
			"  bellglass start --name db --volume db:/data --image-command redis",
		Flags: append(append(optionFlags(), reviewFlags()...), workdirFlag(), entrypointFlag(), fromFlag(), filesOnlyFlag(), jsonFlag("print the ID in a JSON object"),
			&cli.BoolFlag{Name: "image-command", Usage: "run the image's own entrypoint and command", DisableDefaultText: true},
			&cli.StringFlag{Name: "idle-timeout", Usage: "end the sandbox when it has run no command, and has not been busy, for `TIME`", DefaultText: "30m"}, onIdleFlag()),
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			options := flags.options()
			flags.readReview(&options)
			options.IdleTimeout, options.Progress = flags.duration("idle-timeout"), progressBar(c)
			options.OnIdle = sandbox.IdleAction(flags.text("on-idle"))
			server := sandbox.Command{Args: flags.program(), Dir: flags.text("workdir"), Entrypoint: c.Bool("entrypoint")}
			serves := len(server.Args) > 0 || c.Bool("image-command")
			if len(server.Args) > 0 && c.Bool("image-command") {
				flags.fail("--image-command and the command %q contradict each other", server.Args[0])
			} else if !serves && (server.Entrypoint || server.Dir != "") {
				flags.fail("--entrypoint and --workdir need a command, or --image-command")
			}
			if flags.err != nil {
				return flags.err
			}
			return withClient(c, func(client *sandbox.Client) (err error) {
				var id string
				if serves {
					id, err = client.Serve(c.Context, options, server)
				} else {
					id, err = client.Start(c.Context, options)
				}
				switch {
				case err != nil:
				case c.Bool("json"):
					err = printJSON(c, struct {
						ID string `json:"id"`
					}{id})
				default:
					_, err = fmt.Fprintln(c.App.Writer, id)
				}
				return err
			})
		},
	})
}

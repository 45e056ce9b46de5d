package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command in a new sandbox, and remove the sandbox",
		ArgsUsage: "IMAGE [COMMAND [ARG]...]",
		Description: "The image is pulled if need be. COMMAND replaces its entrypoint and its command.\n" +
			"Without a terminal, --timeout or one in the profile, it is ended after an hour.\n" + statusHelp +
			"Examples:\n" +
			"  bellglass run --timeout 30s python:3 python3 -c 'print(6 * 7)'\n" +
			"  bellglass run --json --workspace . node:22 npm test\n" +
			"  bellglass run --allow example.com curlimages/curl curl https://example.com\n" +
			"  bellglass run --from tools pytest\n" +
			"  bellglass run -it alpine sh",
		Flags:        slices.Concat(optionFlags(), reviewFlags(), commandFlags(), []cli.Flag{entrypointFlag(), fromFlag(), filesOnlyFlag()}),
		OnUsageError: callFlagError,
		Action: func(c *cli.Context) error {
			flags := flagReader{Context: c}
			options, cmd := flags.options(), flags.command()
			options.Progress = progressBar(c)
			flags.readReview(&options)
			return call(flags, func(client *sandbox.Client) (sandbox.Result, error) {
				result, err := client.Run(c.Context, options, cmd)
				announceReview(c, client, result.ID)
				return result, err
			})
		},
	}
}

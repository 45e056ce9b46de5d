package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

const containerdCategory = "Which containerd:"

// addressFlag returns --address.
func addressFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "address", Usage: "containerd's `SOCKET`", TakesFile: true, Category: containerdCategory,
		DefaultText: "$CONTAINERD_ADDRESS, else your rootless one, else the system's",
	}
}

// usesContainerd adds the flags that choose a containerd, and lets the command
// clean up after an interrupt.
func usesContainerd(command *cli.Command) *cli.Command {
	command.Flags = append(command.Flags, addressFlag(),
		&cli.StringFlag{Name: "namespace", Usage: "containerd's `NAMESPACE`", DefaultText: "$CONTAINERD_NAMESPACE, else default", Category: containerdCategory})
	command.Action = interruptible(command.Action)
	return command
}

// withClient calls use with the containerd that the flags name.
func withClient(c *cli.Context, use func(*sandbox.Client) error) error {
	client, err := sandbox.Connect(c.Context, c.String("address"), c.String("namespace"))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return use(client)
}

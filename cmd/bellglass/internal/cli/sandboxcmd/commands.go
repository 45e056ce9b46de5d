// Package sandboxcmd holds the commands that make and use sandboxes. They are
// a thin layer over package sandbox.
package sandboxcmd

import (
	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/cli/cliutil"
	"github.com/bellglass/bellglass/sandbox"
)

// Commands returns run, start, exec, cp, ps, rm and learn.
func Commands() []*cli.Command {
	all := []*cli.Command{runCommand(), startCommand(), execCommand(), copyCommand(), listCommand(), removeCommand(), learnCommand()}
	for _, command := range all {
		command.Flags = append(command.Flags, cliutil.ContainerdFlags()...)
		command.Action = cliutil.Interruptible(command.Action)
	}
	return all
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

package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/node"
)

// readyAddress accepts connections once the work is done, for the readiness
// probe. An exec probe would need the containerd that the work restarts.
const readyAddress = ":9440"

func nodeAgentCommand() *cli.Command {
	return &cli.Command{
		Name:      "node-agent",
		Usage:     "run install or uninstall on a Kubernetes node, and label the node to match",
		ArgsUsage: "install|uninstall [FLAG...]",
		Description: "The chart's DaemonSet runs this, with the node's name in $NODE_NAME.\n\n" +
			"Example:\n  bellglass node-agent install --host-root /host --check --require-handler",
		Hidden:          true,
		SkipFlagParsing: true,
		Action:          runNodeAgent,
	}
}

func runNodeAgent(c *cli.Context) error {
	verb, name := c.Args().First(), os.Getenv("NODE_NAME")
	if verb == "--help" || verb == "-h" {
		return cli.ShowSubcommandHelp(c)
	}
	if verb != "install" && verb != "uninstall" || name == "" {
		return usageError(c, "node-agent needs install or uninstall, and $NODE_NAME")
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The label never stands without the runtime. A failed upgrade has put the
	// old runtime back, so it leaves the label alone.
	if verb == "uninstall" {
		if err := node.SetReady(ctx, name, false); err != nil {
			return err
		}
		// Without the handler, containerd refuses every exec into a pod, probes
		// included, and cannot restart its containers.
		if err := node.AwaitNoPods(ctx, c.App.Writer); err != nil {
			return err
		}
	}
	// A process of its own, since --host-root cuts it off from the pod's token.
	work := exec.CommandContext(ctx, "/proc/self/exe", c.Args().Slice()...)
	work.Stdout, work.Stderr = c.App.Writer, c.App.ErrWriter
	work.Cancel = func() error { return work.Process.Signal(syscall.SIGTERM) }
	if err := work.Run(); err != nil {
		return fmt.Errorf("%s failed on node %s: %w", verb, name, err)
	}
	if verb == "install" {
		if err := node.SetReady(ctx, name, true); err != nil {
			return err
		}
	}
	_, _ = fmt.Fprintf(c.App.Writer, "Node %s is done.\n", name)
	return idleAsReady(ctx)
}

// idleAsReady lasts until the pod is deleted, which changes nothing on the node.
func idleAsReady(ctx context.Context) error {
	listener, err := net.Listen("tcp", readyAddress)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
}

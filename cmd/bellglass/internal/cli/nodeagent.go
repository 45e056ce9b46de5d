package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/node"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/metrics"
	"github.com/bellglass/bellglass/internal/tally"
)

const (
	// agentAddress opens once the work is done, so it serves the readiness probe
	// too. An exec probe would need the containerd that the work restarts.
	agentAddress   = ":9440"
	scrapePatience = 30 * time.Second
)

func nodeAgentCommand() *cli.Command {
	return &cli.Command{
		Name:      "node-agent",
		Usage:     "run install or uninstall on a Kubernetes node, and label the node to match",
		ArgsUsage: "install|uninstall [FLAG...]",
		Description: "The chart's DaemonSet runs this, with the node's name in $NODE_NAME. It then serves Prometheus metrics on port 9440.\n\n" +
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
	return serveMetrics(ctx, hostRootIn(c.Args().Slice()))
}

// hostRootIn finds where the work's flags say that the node's files are.
func hostRootIn(args []string) (root string) {
	for i, arg := range args {
		if value, found := strings.CutPrefix(arg, "--host-root="); found {
			root = value
		} else if i > 0 && args[i-1] == "--host-root" {
			root = arg
		}
	}
	return root
}

// serveMetrics lasts until the pod is deleted, which changes nothing on the node.
func serveMetrics(ctx context.Context, hostRoot string) error {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler(filepath.Join(hostRoot, tally.Dir(false))))
	server := &http.Server{Addr: agentAddress, Handler: routes, ReadTimeout: scrapePatience, WriteTimeout: scrapePatience, MaxHeaderBytes: 16 << 10}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

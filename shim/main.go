// Package shim is bellglass's containerd task service. It hardens each
// container's spec, then has runsc run it.
package shim

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"sync"

	containerd "github.com/containerd/containerd/v2/pkg/shim"

	"github.com/bellglass/bellglass/internal/heap"
	"github.com/bellglass/bellglass/internal/version"
	"github.com/bellglass/bellglass/internal/wire"
)

// invocation is what containerd's command line says.
type invocation struct {
	namespace, id, address, action string
	debug, version                 bool
}

// parseInvocation reads the flags of the calls that Main answers itself.
func parseInvocation(args []string) (call invocation, ok bool) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&call.namespace, "namespace", "", "")
	flags.StringVar(&call.id, "id", "", "")
	flags.StringVar(&call.address, "address", "", "")
	flags.String("publish-binary", "", "")
	flags.BoolVar(&call.debug, "debug", false, "")
	flags.BoolVar(&call.version, "v", false, "")
	flags.BoolVar(&call.version, "version", false, "")
	err := flags.Parse(args)
	call.action = flags.Arg(0)
	return call, err == nil
}

// Main runs the shim as containerd's arguments ask.
func Main() {
	runAsGatewayIfAsked()
	runAsFillerIfAsked()
	switch call, ok := parseInvocation(os.Args[1:]); {
	case ok && call.version:
		fmt.Println("containerd-shim-bellglass-v1", version.Version)
	case ok && call.action == "start":
		// containerd's library answers only the newest handshake.
		if err := handshake(call, os.Stdin, os.Stdout); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v", wire.Runtime, err)
			os.Exit(1)
		}
	default:
		openCounts()
		claimed := make(chan struct{})
		serving := ok && call.action == "" && call.id != ""
		if serving {
			heap.SpareTheStart()
			settleIn(call.debug, claimed)
		}
		registerService(call.address, sync.OnceFunc(func() { close(claimed) }))
		containerd.RunShim(context.Background(), manager{}, func(c *containerd.Config) { c.NoReaper, c.NoSetupLogger = true, serving })
	}
}

// Package harness runs a private containerd for tests, the demo and the
// benchmark.
//
// Each Daemon has mount, network, PID, IPC, UTS and cgroup namespaces of its
// own. Inside them /run, /var/lib and /var/log are empty, changes to /etc are
// private, and no route leads out, so containerd, nerdctl and CNI use their
// usual paths and any number of daemons can run side by side. The rest of the
// filesystem is the machine's.
//
// A program that imports this package is also the daemon's two helpers: it is
// run again as the keeper (keeper.go) and as PID 1 (init.go).
package harness

import (
	"fmt"
	"os"
)

const (
	keeperName = "bellglass-test-keeper"
	initName   = "bellglass-test-init"
)

// An init function, because it runs on the main thread, whose namespaces are
// the ones that /proc shows, and because importers then need no TestMain.
func init() {
	var helper func(dir string) error
	switch os.Args[0] {
	case keeperName:
		helper = runKeeper
	case initName:
		helper = runInit
	default:
		return
	}
	if err := helper(os.Args[1]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
	os.Exit(0)
}

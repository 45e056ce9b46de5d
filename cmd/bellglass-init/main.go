// Command bellglass-init is the inside half of 'bellglass start', 'cp' and 'logs'.
// It lets them work with any image, and has no right that the workload lacks.
//
//	bellglass-init                    be the first process
//	bellglass-init supervise          run background jobs, as its child
//	bellglass-init spawn COMMAND...   start a job, print its ID, and last as long as it does
//	bellglass-init logs|follow ID     print a job's output so far, or to its end
//
// The verbs that copy files are in copy.go.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// self, like isSpawn, repeats a fact of package wire. To import that would triple
// this program's size, and its garbage would wake a collector that needs more syscalls.
const self = "/.bellglass/bellglass-init"

var errUsage = errors.New("bellglass-init is for bellglass to run inside a sandbox: see 'bellglass start --help'")

// isSpawn holds only where the shim has judged the command that follows.
func isSpawn(argv []string) bool {
	return len(argv) > 2 && filepath.Base(argv[0]) == filepath.Base(self) && argv[1] == "spawn"
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0 && os.Getpid() == 1:
		beFirst()
	case len(args) == 1 && args[0] == superviseArg:
		return supervise()
	case isSpawn(os.Args):
		return spawn(args[1:])
	case len(args) == 2 && (args[0] == "logs" || args[0] == "follow"):
		return printLog(request{Job: args[1], Follow: args[0] == "follow"})
	case len(args) > 0 && copyVerbs[args[0]] != nil:
		return copyVerbs[args[0]](args[1:])
	}
	return errUsage
}

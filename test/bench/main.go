// Command bench compares bellglass with runc and with gVisor's own shim, and
// prints a Markdown table. docs/performance.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/bellglass/bellglass/test/harness"
)

// A contender is one runtime under test.
type contender struct {
	name, runtime string
	// flags are what it needs from ctr and nerdctl to work at all.
	flags []string
}

// contenders ends with bellglass, which the table divides by each of the others.
var contenders = []contender{
	{"runc", harness.Runc, nil},
	// Outside a pod this shim passes on no output and takes 5 s to end.
	{"gVisor's shim", harness.GVisorShim, []string{"--annotation=io.kubernetes.cri.container-type=sandbox"}},
	{"bellglass", harness.Bellglass, nil},
}

func main() {
	rounds := flag.Int("rounds", 30, "timed runs of each command under each runtime")
	sandboxes := flag.Int("sandboxes", 10, "idle containers over which memory is averaged")
	flag.Parse()
	if *rounds < 1 || *sandboxes < 1 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*rounds, *sandboxes); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(rounds, sandboxes int) (err error) {
	load := loadAverage()
	d, err := harness.Start(harness.Options{Images: []harness.Image{harness.Busybox()}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()

	// Memory comes first, while no other sandbox shares the programs' pages.
	memory, err := measureMemory(d, sandboxes)
	if err != nil {
		return err
	}
	rows, err := measureTimes(d, rounds)
	if err != nil {
		return err
	}
	fmt.Print(render(append(rows, memory)))
	fmt.Printf("\nMedian (95th percentile) of %d runs; memory is the mean of %d containers. %s; load %s at the start.\n",
		rounds, sandboxes, describeMachine(), load)
	return nil
}

// startIdle starts a container that does nothing.
func (c contender) startIdle(d *harness.Daemon, id string) error {
	args := append([]string{"run", "--detach", "--null-io", "--runtime", c.runtime}, c.flags...)
	return d.Ctr(append(args, harness.BusyboxImage, id, "sleep", "86400")...).Failure()
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "==> "+format+"\n", args...) }

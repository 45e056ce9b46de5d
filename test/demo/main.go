// Command demo runs one probe under runc and under bellglass, in a private
// containerd, and prints the two outcomes side by side.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/test/harness"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	fmt.Println("==> starting a private containerd")
	d, err := harness.Start(harness.Options{Images: []harness.Image{harness.Busybox()}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()

	fmt.Printf("\nThe probe tries each control from inside the container. Only the runtime differs:\n\n")
	plain, err := probeUnder(d, harness.Runc)
	if err != nil {
		return err
	}
	hardened, err := probeUnder(d, harness.Bellglass)
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nCONTROL\tRUNC\t\tBELLGLASS\t")
	for i, left := range plain.Controls {
		right := hardened.Controls[i]
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", left.Control, left.Verdict(), left.Detail, right.Verdict(), right.Detail)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	total := len(plain.Controls)
	fmt.Printf("\nOf %d controls, %d hold under runc and %d under bellglass.\n", total, total-plain.Broken(), total-hardened.Broken())
	if hardened.Broken() > 0 {
		return errors.New("a control is broken under bellglass")
	}
	return nil
}

// probeUnder uses nerdctl's defaults, so runc keeps nerdctl's seccomp filter.
func probeUnder(d *harness.Daemon, runtime string) (report probe.Report, err error) {
	fmt.Printf("  nerdctl run --rm --runtime %s %s bellglass-probe\n", runtime, harness.BusyboxImage)
	result := d.Nerdctl("run", "--rm", "--runtime", runtime, harness.BusyboxImage, "bellglass-probe", "--json")
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		return report, fmt.Errorf("the probe did not run: %v", result)
	}
	return report, nil
}

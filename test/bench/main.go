// Command bench compares bellglass with runc and with gVisor's own shim, and
// prints Markdown tables. docs/performance.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"

	"github.com/bellglass/bellglass/test/harness"
)

// settings are the sample sizes.
type settings struct{ rounds, sandboxes int }

// A part is a group of measurements, taken in a containerd of its own.
type part struct {
	name    string
	options harness.Options
	measure func(*harness.Daemon, settings) (table, error)
}

func main() {
	var s settings
	flag.IntVar(&s.rounds, "rounds", 40, "timed runs of each command under each runtime")
	flag.IntVar(&s.sandboxes, "sandboxes", 10, "idle containers over which memory is averaged; ten times as many show how it scales")
	only := flag.String("only", "", "a regular expression that picks parts: memory, start, debian, pod, work, audit, scale, calls, layers, baked, docker, live, ports, e2b, transfer, review, diff, snapshot, warm")
	plotFile := flag.String("plot", "", "an SVG file for the ratios that have a target")
	host := flag.String("serve", "", "be the server that the part ports runs in its containers, on this address")
	flag.Parse()
	picked, err := regexp.Compile(*only)
	if err != nil || s.rounds < 1 || s.sandboxes < 1 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if *host != "" {
		err = serve(*host)
	} else {
		err = run(s, picked, *plotFile)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s settings, picked *regexp.Regexp, plotFile string) error {
	load := loadAverage()
	busybox := harness.Options{Images: []harness.Image{harness.Busybox()}}
	debian := harness.Options{Images: []harness.Image{harness.Busybox(), harness.Debian()}, Files: workFiles}
	var tables []table
	for _, p := range []part{
		{"memory", busybox, measureMemory}, {"start", busybox, measureStarts}, {"debian", debian, measureDebianStart},
		{"pod", podOptions(), measurePods},
		{"work", debian, measureWork}, {"audit", debian, measureAudit}, {"scale", busybox, measureScale},
		{"calls", busybox, measureCalls},
		{"layers", harness.Options{}, measureLayers}, {"baked", harness.Options{Files: workFiles}, measureBaked},
		{"docker", harness.Options{}, measureDocker},
		{"live", harness.Options{Images: busybox.Images, Files: workFiles}, measureLive},
		{"ports", harness.Options{}, measurePorts},
		{"e2b", harness.Options{Images: debian.Images}, measureE2B},
		{"transfer", harness.Options{Images: debian.Images}, measureTransfer},
		{"review", busybox, measureReviewStart}, {"diff", busybox, measureDiff}, {"snapshot", busybox, measureSnapshots},
		{"warm", harness.Options{Images: debian.Images}, measureWarm},
	} {
		if !picked.MatchString(p.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "==> measuring", p.name)
		d, err := harness.Start(p.options)
		if err != nil {
			return err
		}
		t, err := p.measure(d, s)
		if err := errors.Join(err, d.Stop()); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		tables = merge(tables, t)
	}
	for _, t := range tables {
		fmt.Println(t.render())
	}
	fmt.Printf("Median (95th percentile) of %d runs. %s; load %s at the start.\n", s.rounds, describeMachine(), load)
	if plotFile == "" {
		return nil
	}
	return os.WriteFile(plotFile, []byte(plot(tables)), 0o644)
}

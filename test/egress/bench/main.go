// Command bench compares bellglass's egress with gVisor on an open network, and
// prints a Markdown table. docs/performance.md gives the method.
//
// Inside the containers the same program is the client.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

const image = "bellglass.test/egress-bench:1"

var files = map[string]string{
	"/etc/bellglass/config.toml": "version = 1\nallowed_profiles = [\"egress\", \"inspected\"]\n[egress]\nca_file = \"/etc/bellglass/mock.pem\"\n",
	"/etc/bellglass/mock.pem":    mocknet.Authority(),
	"/etc/bellglass/profiles/egress.toml": `version = 1
		[egress]
		allow = ["` + host + `", "` + host + `:80", "` + host + `:7"]`,
	"/etc/bellglass/profiles/inspected.toml": `version = 1
		extends = "egress"
		[egress.hosts."` + host + `"]`,
}

func main() {
	rounds := flag.Int("rounds", 7, "runs of each transfer under each runtime")
	starts := flag.Int("starts", 30, "timed starts under each runtime")
	only := flag.String("only", "", "after the starts, measure only the rows with this text in their title")
	client := flag.String("client", "", "run this one measurement, as the benchmark does inside a container")
	flag.Parse()
	var err error
	switch {
	case *rounds < 1 || *starts < 1 || flag.NArg() > 0:
		flag.Usage()
		os.Exit(2)
	case *client != "":
		err = runClient(*client)
	default:
		err = run(*rounds, *starts, *only)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(rounds, starts int, only string) (err error) {
	load, _ := os.ReadFile("/proc/loadavg") // only for the caption
	self, err := os.Executable()
	if err != nil {
		return err
	}
	d, err := harness.Start(harness.Options{Files: files, Images: []harness.Image{harness.Busybox().With(image,
		harness.File{Path: "/bin/bench", From: self},
		harness.File{Path: "/etc/resolv.conf", Mode: 0o644, Content: "nameserver " + mocknet.Public + "\n"},
		harness.File{Path: "/etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Content: mocknet.Authority()},
	)}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()
	internet, err := mocknet.Attach(d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, internet.Close()) }()
	if err := serve(internet); err != nil {
		return err
	}
	b := &bench{Daemon: d}

	fmt.Println("| | gVisor, open network | bellglass | Against gVisor |\n| --- | --- | --- | --- |")
	start, err := inTurn(starts, b.timeStart, open, "default", "egress", "inspected")
	if err != nil {
		return err
	}
	for i, title := range []string{"Start, no egress", "Start", "Start, with request rules"} {
		printRow(title, "ms", start[0], start[i+1])
	}
	for _, m := range measurements {
		if !strings.Contains(m.title, only) {
			continue
		}
		measure := func(contender string) (float64, error) {
			internet.Seen() // forgets
			result, err := b.run(contender, "bench", "-client", m.title)
			if err != nil {
				return 0, err
			}
			return strconv.ParseFloat(strings.TrimSpace(result.Stdout), 64)
		}
		figures, err := inTurn(rounds, measure, open, m.profile)
		if err != nil {
			return err
		}
		printRow(m.title, m.unit, figures[0], figures[1])
	}
	fmt.Printf("\nMedians of %d starts and %d other runs. %d CPUs; load %.4s at the start.\n", starts, rounds, runtime.NumCPU(), load)
	return nil
}

// inTurn returns each contender's median. Each round begins with another, so
// that a change in the machine's load falls on all alike.
func inTurn(rounds int, measure func(contender string) (float64, error), contenders ...string) ([]float64, error) {
	samples := make([][]float64, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			sample, err := measure(contenders[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i], err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	var medians []float64
	for _, list := range samples {
		slices.Sort(list)
		medians = append(medians, (list[len(list)/2]+list[(len(list)-1)/2])/2)
	}
	return medians, nil
}

func printRow(title, unit string, peer, ours float64) {
	if unit == "ms" {
		fmt.Printf("| %s | %.2f ms | %.2f ms | %+.2f ms |\n", title, peer, ours, ours-peer)
	} else {
		fmt.Printf("| %s | %.0f %s | %.0f %s | %.2f× |\n", title, peer, unit, ours, unit, ours/peer)
	}
}

// Command bellglass-probe tries each of the sandbox's controls from inside a
// container. It exits with 0 if all hold, 1 if any is broken, and 2 on misuse.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"os"

	"github.com/bellglass/bellglass/internal/probe"
)

func main() {
	asJSON := flag.Bool("json", false, "print the report as JSON")
	disk := flag.Uint64("disk", 0, "expect `BYTES` of scratch on disk")
	var gateway probe.Gateway
	flag.TextVar(&gateway.Address, "gateway", netip.Addr{}, "expect a link to the egress gateway at `ADDRESS`, and no other")
	flag.IntVar(&gateway.Open, "open-port", 0, "try only the gateway, which allows localhost:`PORT`")
	flag.IntVar(&gateway.Closed, "closed-port", 0, "a `PORT` of localhost that the gateway does not allow")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "bellglass-probe takes no arguments, but got %q\n", flag.Arg(0))
		os.Exit(2)
	}

	var report probe.Report
	if gateway.Open != 0 {
		report = gateway.Run()
	} else {
		report = probe.Run(probe.Expected{Gateway: gateway.Address, Disk: *disk})
	}
	if *asJSON {
		if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
			fmt.Fprintln(os.Stderr, "bellglass-probe:", err)
			os.Exit(2)
		}
	} else {
		for _, finding := range report.Controls {
			fmt.Printf("%-18s %-6s  %s\n", finding.Control, finding.Verdict(), finding.Detail)
		}
	}
	if report.Broken() > 0 {
		os.Exit(1)
	}
}

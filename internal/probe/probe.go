// Package probe tries each of the sandbox's controls from inside a container.
//
// It is harmless anywhere, since it also runs where no control holds: it
// removes the files that it makes, and changes nothing outside its own process.
// It sends no packet, except for [Gateway.Run] to the sandbox's own gateway.
package probe

import (
	"fmt"
	"net/netip"
)

// FormatVersion is the version of a Report's JSON form.
const FormatVersion = 1

// A Report is what one run found.
type Report struct {
	Version  int       `json:"version"`
	Controls []Finding `json:"controls"`
}

// A Finding says whether one control held, and what was seen.
type Finding struct {
	Control string `json:"control"`
	Held    bool   `json:"held"`
	Detail  string `json:"detail"`
}

// Broken counts the controls that did not hold.
func (r Report) Broken() int {
	count := 0
	for _, finding := range r.Controls {
		if !finding.Held {
			count++
		}
	}
	return count
}

// Verdict is "held" or "BROKEN".
func (f Finding) Verdict() string {
	if f.Held {
		return "held"
	}
	return "BROKEN"
}

var controls = []struct {
	name string
	try  func() Finding
}{
	{"gvisor-kernel", gvisorKernel},
	{"read-only-root", readOnlyRoot},
	{"non-root-user", nonRootUser},
	{"no-capabilities", noCapabilities},
	{"no-new-privileges", noNewPrivileges},
	{"syscall-allowlist", syscallAllowlist},
	{"no-user-namespace", noUserNamespace},
	{"no-raw-sockets", noRawSockets},
	{"no-network", noNetwork},
	{"read-only-etc", readOnlyEngineFiles},
	{"sized-scratch", sizedScratch},
	{"process-limit", processLimit},
}

// Run tries every control. One that cannot be checked counts as broken.
//
// gateway is the zero address, unless the sandbox is meant to have one.
func Run(gateway netip.Addr) Report {
	report := Report{Version: FormatVersion}
	for _, control := range controls {
		finding := control.try()
		finding.Control = control.name
		if gateway.IsValid() && control.name == "no-network" {
			finding = gatewayOnly(gateway)
		}
		report.Controls = append(report.Controls, finding)
	}
	return report
}

func held(format string, args ...any) Finding {
	return Finding{Held: true, Detail: fmt.Sprintf(format, args...)}
}

func broken(format string, args ...any) Finding {
	return Finding{Detail: fmt.Sprintf(format, args...)}
}

func unchecked(err error) Finding { return broken("could not be checked: %v", err) }

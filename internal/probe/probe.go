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
	// Writable lists every mount that can be written.
	Writable []string `json:"writable,omitempty"`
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

// Expected is what a sandbox's profile gives it beyond the default.
type Expected struct {
	// Gateway is the zero address, unless the sandbox is meant to have one.
	Gateway netip.Addr
	// Disk is the room for scratch on disk, in bytes.
	Disk uint64
}

// Run tries every control. One that cannot be checked counts as broken.
func Run(expected Expected) Report {
	writable, err := writableFolders()
	report := Report{Version: FormatVersion, Writable: writable}
	add := func(control string, finding Finding) {
		finding.Control = control
		report.Controls = append(report.Controls, finding)
	}
	add("gvisor-kernel", gvisorKernel())
	add("read-only-root", readOnlyRoot())
	add("non-root-user", nonRootUser())
	add("no-capabilities", noCapabilities())
	add("no-new-privileges", noNewPrivileges())
	add("syscall-allowlist", syscallAllowlist())
	add("no-user-namespace", noUserNamespace())
	add("no-raw-sockets", noRawSockets())
	if expected.Gateway.IsValid() {
		add(GatewayOnly, gatewayOnly(expected.Gateway))
	} else {
		add("no-network", noNetwork())
	}
	add("read-only-etc", readOnlyEngineFiles())
	add("read-only-system", readOnlySystem(writable, err))
	add("sized-scratch", sizedScratch(expected.Disk))
	add("process-limit", processLimit())
	return report
}

func held(format string, args ...any) Finding {
	return Finding{Held: true, Detail: fmt.Sprintf(format, args...)}
}

func broken(format string, args ...any) Finding {
	return Finding{Detail: fmt.Sprintf(format, args...)}
}

func unchecked(err error) Finding { return broken("could not be checked: %v", err) }

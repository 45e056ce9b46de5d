// Package gvisor finds runsc, and tells whether it can enforce every rule.
package gvisor

import (
	"encoding/json"
	"os/exec"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go/features"

	"github.com/bellglass/bellglass/internal/fault"
)

// Needed is the oldest runsc that bellglass is known to be safe with. Earlier
// ones leave execs unfiltered, or turn the filter's ENOSYS into EPERM.
const Needed = "release-20261203"

const wayOut = "bellglass needs gVisor " + Needed + " or later, with its gvisor-bin folder beside runsc: " +
	"install it on containerd's PATH, or set runsc.path in the bellglass config"

// Find returns the runsc to use: the configured one, else the one in the
// shim's folder, else the one on PATH.
func Find(configured, shimDir string) (string, error) {
	candidates := []string{filepath.Join(shimDir, "runsc"), "runsc"}
	if configured != "" {
		candidates = []string{configured}
	}
	var err error
	for _, candidate := range candidates {
		var path string
		if path, err = exec.LookPath(candidate); err == nil {
			// A later upgrade of a link must not change runsc under a live sandbox.
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fault.Failf(wayOut, "runsc is missing (%w)", err)
}

// requiredFlags mark a recent runsc. Its version cannot: a build from source
// has none.
var requiredFlags = []string{
	"gofer-network-namespace", "sidecar-release-enforcement-policy", "sandbox-creation-cpu-policy", "signal-unkillable-policy",
}

// Check judges the runsc at path by the output and the error of `runsc features`.
func Check(path string, output []byte, runErr error) error {
	tooOld := func(why string) error { return fault.Failf(wayOut, "%s is too old, or no runsc: %s", path, why) }
	var f features.Features
	if runErr != nil || json.Unmarshal(output, &f) != nil {
		return tooOld("`runsc features` does not work")
	}
	const prefix = "dev.gvisor.flag."
	if f.Annotations[prefix+"oci-seccomp"] != "true" {
		return tooOld("it does not apply seccomp filters in full")
	}
	for _, flag := range requiredFlags {
		if _, ok := f.Annotations[prefix+flag]; !ok {
			return tooOld("it lacks --" + flag)
		}
	}
	return nil
}

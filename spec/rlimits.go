package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// knownRlimits are those that gVisor keeps. They bind the guest alone.
var knownRlimits = []string{
	"RLIMIT_AS", "RLIMIT_CORE", "RLIMIT_CPU", "RLIMIT_DATA", "RLIMIT_FSIZE", "RLIMIT_LOCKS",
	"RLIMIT_MEMLOCK", "RLIMIT_MSGQUEUE", "RLIMIT_NICE", "RLIMIT_NOFILE", "RLIMIT_NPROC", "RLIMIT_RSS",
	"RLIMIT_RTPRIO", "RLIMIT_RTTIME", "RLIMIT_SIGPENDING", "RLIMIT_STACK",
}

// applyRlimits caps processes and open files. runsc gives every exec the
// container's rlimits, whatever the exec asks for.
func applyRlimits(h *hardening) {
	processes, files := uint64(h.result.Limits.Processes), uint64(h.Profile.Limits.OpenFiles)
	out := []specs.POSIXRlimit{
		{Type: "RLIMIT_NPROC", Hard: processes, Soft: processes},
		{Type: "RLIMIT_NOFILE", Hard: files, Soft: files},
	}
	for _, asked := range h.in.Process.Rlimits {
		if !slices.Contains(knownRlimits, asked.Type) {
			h.refuse(wire.RuleLimits, "the rlimit "+asked.Type+" is unknown", "remove it")
			continue
		}
		i := slices.IndexFunc(out, func(r specs.POSIXRlimit) bool { return r.Type == asked.Type })
		if i < 0 {
			i, out = len(out), append(out, asked)
		}
		out[i].Hard = min(out[i].Hard, asked.Hard)
		out[i].Soft = min(out[i].Soft, asked.Soft, out[i].Hard)
		if out[i] != asked {
			h.changed(wire.RuleLimits, "lowered %s to %d", asked.Type, out[i].Hard)
		}
	}
	h.out.Process.Rlimits = out
}

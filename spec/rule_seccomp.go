package spec

import (
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
)

// filterSyscalls installs the profile's allowlist. A caller's own filter can
// only take names out of it.
func filterSyscalls(h *hardening) {
	filter, err := seccomp.Generate(h.Profile.Syscalls, seccomp.NativeArch())
	if err != nil {
		h.refuse(wire.RuleSeccomp, err.Error(), "correct [syscalls] in the profile")
		return
	}
	h.changed(wire.RuleSeccomp, "installed the profile's allowlist")
	if callers := h.in.Linux.Seccomp; callers != nil {
		narrowed, removed, unapplied := seccomp.Narrow(filter, callers)
		filter = narrowed
		if len(removed) > 0 {
			h.changed(wire.RuleSeccomp, "also denied what the caller's filter never allows: %s", strings.Join(removed, " "))
		}
		if unapplied {
			h.changed(wire.RuleSeccomp, "the other conditions of the caller's filter are not applied")
		}
	}
	if h.Profile.Audit.Syscalls == profiles.RecordAll {
		for i := range filter.Syscalls {
			filter.Syscalls[i].Action = specs.ActLog // allows, and tells the debug stream
		}
		h.changed(wire.RuleSeccomp, "every syscall is counted for the audit log")
	}
	h.out.Linux.Seccomp = filter
}

package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// refusePrivileged refuses rather than rewrites, since gVisor would start such
// a container and silently not give it the host. A spec has no flag for it:
// a writable /sys is the mark that every engine leaves, on the pause too.
func refusePrivileged(h *hardening) {
	writableSys := slices.ContainsFunc(h.in.Mounts, func(m specs.Mount) bool {
		return m.Type == "sysfs" && !isReadOnly(m)
	})
	if writableSys || h.engine.marksPrivileged() {
		h.refuse(wire.RulePrivileged, "a privileged container was requested", h.engine.hint("drop --privileged", "remove securityContext.privileged"))
	}
}

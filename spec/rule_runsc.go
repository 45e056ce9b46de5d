package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

const runscPrefix = "dev.gvisor."

// refuseSteering refuses the annotations that runsc obeys: some remove the
// seccomp filter or open host sockets.
func refuseSteering(h *hardening) {
	for _, key := range slices.Sorted(maps.Keys(h.in.Annotations)) {
		if strings.HasPrefix(key, runscPrefix) {
			h.refuse(wire.RuleRunsc, "the annotation "+key+" would steer runsc", "remove it; runsc's settings come from the bellglass config alone")
		}
	}
}

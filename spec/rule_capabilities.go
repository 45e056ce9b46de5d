package spec

import (
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

func dropCapabilities(h *hardening) {
	h.unprivilege(h.in.Process, h.out.Process)
}

func (v *verdict) unprivilege(in, out *specs.Process) {
	// Empty, not absent: absent sets mean "inherit" to an exec.
	out.Capabilities = &specs.LinuxCapabilities{}
	out.NoNewPrivileges = true
	if c := in.Capabilities; c != nil {
		if n := max(len(c.Bounding), len(c.Effective), len(c.Permitted), len(c.Inheritable), len(c.Ambient)); n > 0 {
			v.changed(wire.RuleCapabilities, "dropped all %d capabilities", n)
		}
	}
	if !in.NoNewPrivileges {
		v.changed(wire.RuleCapabilities, "turned on no-new-privileges")
	}
}

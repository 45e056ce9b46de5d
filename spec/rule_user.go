package spec

import (
	"math"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// sandboxID takes the place of uid 0 and gid 0.
const sandboxID = wire.StandInID

func forceUser(h *hardening) {
	h.out.Process.User = h.nonRoot(h.in.Process.User)
}

func (v *verdict) nonRoot(in specs.User) specs.User {
	out := specs.User{UID: in.UID, GID: in.GID, Umask: clone(in.Umask)}
	if in.UID == 0 {
		out.UID = sandboxID
		v.changed(wire.RuleUser, "uid 0 became %d", sandboxID)
	}
	if in.GID == 0 {
		out.GID = sandboxID
		v.changed(wire.RuleUser, "gid 0 became %d", sandboxID)
	}
	for _, gid := range in.AdditionalGids {
		if gid != 0 {
			out.AdditionalGids = append(out.AdditionalGids, gid)
		}
	}
	if len(out.AdditionalGids) < len(in.AdditionalGids) {
		v.changed(wire.RuleUser, "dropped group 0")
	}
	// To setuid and chown, -1 means "leave as it is", which would be root.
	if in.UID == math.MaxUint32 || in.GID == math.MaxUint32 || slices.Contains(in.AdditionalGids, math.MaxUint32) {
		v.refuse(wire.RuleUser, "4294967295 is not a valid user or group", "pick another, or none")
	}
	return out
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

package invariants

import (
	"math"
	"slices"
)

func checkUser(r *reading) {
	user := r.spec.Process.User
	for _, id := range slices.Concat([]uint32{user.UID, user.GID}, user.AdditionalGids) {
		// To the kernel, -1 keeps the ID that the runtime had, which is root's.
		r.require(id != 0 && id != math.MaxUint32, "the process has the user or group %d", id)
	}
}

func checkPrivileges(r *reading) {
	r.require(r.runc.NoNewPrivileges, "no-new-privileges is off")
	if sets := r.runc.Capabilities; r.require(sets != nil, "the capability sets are absent, not empty") {
		held := slices.Concat(sets.Bounding, sets.Effective, sets.Permitted, sets.Inheritable, sets.Ambient)
		r.require(len(held) == 0, "the process holds capabilities: %v", held)
	}
}

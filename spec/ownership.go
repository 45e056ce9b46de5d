package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// grantAccess decides how the sandbox's user gets to use a bind. Nothing that
// the sandbox writes may come to belong to the host's root.
func (h *hardening) grantAccess(kind sourceKind, m specs.Mount, b *Bind) bool {
	user, source := h.out.Process.User, b.Source
	switch kind {
	case podShm:
		return true
	case engineInit, imageMount:
		b.Writable = false
		return true
	case podTerminationLog:
		b.Access = Capped
		h.changed(wire.RuleMounts, "the termination log %s became bounded", m.Destination)
		return true
	case podEmptyDir:
		return h.checkEmptyDirIsBounded(m.Destination, source)
	case podConfig, podToken, podProjected:
		// A pod that asked for root expects to read a secret of mode 0400.
		if b.Writable = false; h.in.Process.User.UID == 0 && source.UID == 0 {
			b.Access = MapOwner
		}
		return true
	}

	switch {
	case h.Host.Rootless():
		return h.grantRootless(*b)
	case source.UID == user.UID, kind == podStorage && openToWriting(source, user):
	case source.UID != 0:
		b.Access = MapOwner
		h.changed(wire.RuleMounts, "in %s, the files of uid %d appear as the user's own", m.Destination, source.UID)
	case !b.Writable:
		h.foreignOwner = true
	case kind == engineVolume:
		b.Access = ChownTree
		h.changed(wire.RuleMounts, "the volume at %s was given to uid %d", m.Destination, user.UID)
	case kind == podStorage:
		b.Access = ChownTop
		h.changed(wire.RuleMounts, "the top folder of the volume at %s was given to uid %d", m.Destination, user.UID)
	default:
		h.refuse(wire.RuleHostMount, source.Path+" is owned by root, and a sandbox never writes as the host's root",
			"chown it to an ordinary user, or "+h.readOnlyHint())
		return false
	}
	return true
}

// openToWriting reports whether the user may write without being the owner,
// as in a volume that kubelet prepared for an fsGroup.
func openToWriting(f HostFile, user specs.User) bool {
	inGroup := f.GID == user.GID || slices.Contains(user.AdditionalGids, f.GID)
	return f.Mode&0o002 != 0 || inGroup && f.Mode&0o020 != 0
}

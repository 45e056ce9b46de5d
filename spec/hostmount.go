package spec

import (
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// allowHostPath refuses a host path that the administrator has not listed.
// Links are resolved on both sides first.
func (h *hardening) allowHostPath(m specs.Mount, b Bind, kind sourceKind) bool {
	name, contains := b.Source.Path, within
	if kind == podHostSubPath {
		name, contains = "the subPath of a host path at "+m.Destination, h.Host.BoundFrom
	} else if asked := filepath.Clean(m.Source); asked != name && filepath.IsAbs(asked) {
		name = asked + " (which leads to " + name + ")"
	}
	switch allowed, writable := h.allowance(b.Source.Path, contains); {
	case !allowed:
		h.refuse(RuleHostMount, name+" is not under an allowed folder",
			"add it to mounts.allow in a profile, or use "+h.hint("a named volume", "an emptyDir or a persistent volume that is no hostPath"))
	case b.Writable && !writable:
		h.refuse(RuleHostMount, name+" is allowed read-only", h.readOnlyHint()+", or set writable = true in mounts.allow")
	case b.Writable:
		return h.holdsNothingReadOnly(name, b.Source)
	default:
		return true
	}
	return false
}

// holdsNothingReadOnly refuses a writable mount of dir that would take a
// read-only entry of mounts.allow with it.
func (h *hardening) holdsNothingReadOnly(name string, dir HostFile) bool {
	for _, entry := range h.Profile.Mounts.Allow {
		inner, err := h.Host.Stat(entry.Path)
		if err != nil || !h.holds(dir, inner.Path) {
			continue
		}
		if _, writable := h.allowance(inner.Path, within); !writable {
			h.refuse(RuleHostMount, name+" holds "+inner.Path+", which is allowed read-only", h.readOnlyHint()+", or mount only the folders beside that one")
			return false
		}
	}
	return true
}

// holds reports whether dir is path or a folder above it. Names would not
// tell: kubelet binds a subPath under a name of its own.
func (h *hardening) holds(dir HostFile, path string) bool {
	for ; ; path = filepath.Dir(path) {
		if above, err := h.Host.Stat(path); err == nil && above.Device == dir.Device && above.Inode == dir.Inode {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// allowance finds the entry of mounts.allow nearest to path, so that a
// read-only entry holds inside a writable one.
func (h *hardening) allowance(path string, contains func(dir, path string) bool) (allowed, writable bool) {
	nearest := ""
	for _, entry := range h.Profile.Mounts.Allow {
		dir, err := h.Host.Stat(entry.Path)
		if err != nil || !contains(dir.Path, path) || len(dir.Path) < len(nearest) {
			continue
		}
		writable = entry.Writable || writable && dir.Path == nearest
		nearest = dir.Path
	}
	return nearest != "", writable
}

func (h *hardening) readOnlyHint() string {
	return h.hint("mount it with :ro", "set readOnly: true on the volume mount")
}

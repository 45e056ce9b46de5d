package spec

import (
	"path/filepath"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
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
		h.refuseUnlisted(name, b.Source.Path, contains)
	case b.Writable && !writable:
		h.refuse(wire.RuleHostMount, name+" is allowed read-only", h.readOnlyHint()+", or set writable = true in mounts.allow")
	case b.Writable:
		return h.holdsNothingReadOnly(name, b.Source)
	default:
		return true
	}
	return false
}

// refuseLooseLink refuses a source that an earlier sandbox could have redirected,
// even to another allowed folder. An engine's own folders may lie behind its
// user's links, so on the way to those only a link in an allowed folder is refused.
func (h *hardening) refuseLooseLink(asked string, source HostFile, kind sourceKind) bool {
	resolved, links := h.followLinks(asked)
	if kind != hostPath {
		links = slices.DeleteFunc(links, func(link string) bool {
			allowed, _ := h.allowance(link, within)
			return !allowed
		})
	}
	switch {
	case len(links) > 0:
		h.refuse(wire.RuleHostMount, asked+" leads through the link "+links[0]+", which a sandbox could have made", "if you mean "+source.Path+", name it without the link")
	case resolved != source.Path:
		h.refuse(wire.RuleHostMount, asked+" changed while it was checked", "stop whatever replaces it, and try again")
	default:
		return false
	}
	return true
}

// holdsNothingReadOnly refuses a writable mount of dir that would take a
// read-only entry of mounts.allow with it.
func (h *hardening) holdsNothingReadOnly(name string, dir HostFile) bool {
	for _, entry := range h.allowedPaths() {
		if entry.writable || !h.holds(dir, entry.path) {
			continue
		}
		if _, writable := h.allowance(entry.path, within); !writable {
			h.refuse(wire.RuleHostMount, name+" holds "+entry.path+", which is allowed read-only", h.readOnlyHint()+", or mount only the folders beside that one")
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

// refuseUnlisted says so when the path is listed, but by way of a loose link.
func (h *hardening) refuseUnlisted(name, path string, contains func(dir, path string) bool) {
	for _, entry := range h.allowedPaths() {
		if entry.looseLink != "" && contains(entry.path, path) {
			h.refuse(wire.RuleHostMount, "the allowed folder "+entry.listed+" leads through the link "+entry.looseLink+", which a sandbox could have made",
				"if the link is yours, list its target in mounts.allow instead")
			return
		}
	}
	h.refuse(wire.RuleHostMount, name+" is not under an allowed folder",
		"add it to mounts.allow in a profile, or use "+h.engine.hint("a named volume", "an emptyDir or a persistent volume that is no hostPath"))
}

// sandboxesCanWrite reports whether a source could be writable through another mount.
func (h *hardening) sandboxesCanWrite(source HostFile, kind sourceKind) (writable bool) {
	switch kind {
	case hostPath:
		_, writable = h.allowance(source.Path, within)
	case podHostSubPath:
		_, writable = h.allowance(source.Path, h.Host.BoundFrom)
	case podConfig, podToken, podProjected, engineInit, imageMount:
		return false
	default:
		return true
	}
	return writable || slices.ContainsFunc(h.allowedPaths(), func(entry allowedPath) bool { return entry.writable && h.holds(source, entry.path) })
}

func (h *hardening) readOnlyHint() string {
	return h.engine.hint("mount it with :ro", "set readOnly: true on the volume mount")
}

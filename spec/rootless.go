package spec

import (
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// grantRootless makes a bind the user's own under rootless containerd. There
// the person's files belong to uid 0 of containerd's user namespace, and no
// mount can be idmapped. A nested user namespace swaps that uid with the
// sandbox's user instead.
func (h *hardening) grantRootless(b Bind) bool {
	if b.Source.UID != 0 {
		if b.Writable {
			h.refuse(wire.RuleHostMount, b.Source.Path+" is not yours, and rootless containerd can write only as you",
				"use a folder that you own, or "+h.readOnlyHint())
		}
		h.foreignOwner = true
		return !b.Writable
	}
	return h.swapWithRoot()
}

// swapWithRoot shows all of uid 0's files, the image's too, as the user's.
func (h *hardening) swapWithRoot() bool {
	linux, user := h.out.Linux, h.out.Process.User
	if len(linux.UIDMappings) > 0 {
		return true
	}
	uids, gids := h.Host.MappedIDs()
	if user.UID >= uids || user.GID >= gids {
		h.refuse(wire.RuleUser, fmt.Sprintf("the user %d:%d lies outside the range that rootless containerd has", user.UID, user.GID),
			"pick a lower one with --user, or widen your lines in /etc/subuid and /etc/subgid")
		return false
	}
	linux.Namespaces = append(linux.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
	linux.UIDMappings, linux.GIDMappings = swapWithZero(user.UID, uids), swapWithZero(user.GID, gids)
	h.changed(wire.RuleMounts, "your files appear as those of uid %d", user.UID)
	return true
}

// swapWithZero maps count IDs to themselves, but for 0 and id, which trade places.
func swapWithZero(id, count uint32) []specs.LinuxIDMapping {
	mappings := []specs.LinuxIDMapping{{ContainerID: 0, HostID: id, Size: 1}, {ContainerID: id, HostID: 0, Size: 1}}
	for _, span := range [][2]uint32{{1, id}, {id + 1, count}} {
		if first, end := span[0], span[1]; first < end {
			mappings = append(mappings, specs.LinuxIDMapping{ContainerID: first, HostID: first, Size: end - first})
		}
	}
	return mappings
}

package spec

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// reviewFolders puts an overlay on the read-only binds that the runtime options
// name. Since a client asks for each as read-only, no slip can let a write through.
func reviewFolders(h *hardening) {
	for _, folder := range h.Profile.Review.Folders {
		place, _ := h.Host.ResolveInImage(folder.Target)
		m := slices.IndexFunc(h.out.Mounts, func(m specs.Mount) bool { return m.Destination == place })
		b := slices.IndexFunc(h.result.Binds, func(b Bind) bool { return m >= 0 && b.Target == h.out.Mounts[m].Source })
		if b < 0 && len(h.reasons) > 0 {
			continue // the mount itself was refused
		}
		if b < 0 || h.result.Role != Standalone || h.result.Binds[b].Writable || !h.result.Binds[b].Source.Mode.IsDir() || h.result.Binds[b].Stack != nil {
			h.refuse(wire.RuleMounts, "a review of "+folder.Target+" was requested, but no host folder is mounted there read-only, outside a pod", "use 'bellglass run --review'")
			continue
		}
		mount, bind := &h.out.Mounts[m], &h.result.Binds[b]
		if isRoots := bind.Source.UID == 0; isRoots != h.Host.Rootless() {
			h.refuse(wire.RuleHostMount, "changes to "+bind.Source.Path+" could be applied only as root, or as another user", "review a folder that an ordinary user owns; with rootless containerd, your own")
			continue
		}
		if h.refuseLedToSystem(specs.Mount{Destination: folder.Target}, place) {
			continue
		}
		bind.ReviewStore = folder.Store
		// With the last, gVisor remaps a file that is copied up while it is mapped.
		mount.Options = slices.Concat([]string{"rbind", "rprivate"}, h.mountOptions(place, true, false), []string{"overlayfs_stale_read"})
		h.changed(wire.RuleMounts, "what is written to %s is kept aside for review, up to %s", place, h.Profile.Review.Size)
	}
}

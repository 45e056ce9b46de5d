package spec

import (
	"cmp"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// RootPath is the host path of the spec's root filesystem.
func RootPath(bundle string, s *specs.Spec) string {
	path := "rootfs"
	if s.Root != nil {
		path = cmp.Or(s.Root.Path, path)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(bundle, path)
}

// hasOwnRoot reports whether the client chose the root's place, as containerd's CRI plugin never does.
func hasOwnRoot(s *specs.Spec) bool { return s.Root != nil && filepath.IsAbs(s.Root.Path) }

// sealRoot makes the root read-only. A root outside the bundle is no image
// but a host folder, and is judged as one.
func sealRoot(h *hardening) {
	h.out.Root = &specs.Root{Path: "rootfs", Readonly: true}
	if !h.in.Root.Readonly {
		h.changed(wire.RuleRootFilesystem, "the root filesystem became read-only")
	}
	if propagation := h.in.Linux.RootfsPropagation; isShared(propagation) {
		h.refuseSharedPropagation("/")
	}
	path := RootPath(h.Bundle, h.in)
	if path == filepath.Join(h.Bundle, "rootfs") || h.result.Docker != nil { // the shim puts Docker's there
		return
	}
	source, err := h.Host.Stat(path)
	if err != nil {
		h.refuse(wire.RuleRootFilesystem, "cannot read the root filesystem: "+err.Error(), "run an image")
		return
	}
	if !source.Mode.IsDir() {
		h.refuse(wire.RuleRootFilesystem, "the root filesystem "+source.Path+" is not a folder", "run an image")
		return
	}
	allowed, writable := h.allowance(source.Path, within)
	if !allowed {
		h.refuse(wire.RuleHostMount, "the root filesystem "+source.Path+" is not under an allowed folder",
			"run an image, or add the folder to mounts.allow in a profile")
		return
	}
	// runsc makes mount points in it where it may, then remounts it read-only.
	h.out.Root.Path = h.pin(Bind{Source: source, Writable: writable})
}

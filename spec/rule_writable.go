package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// maxLayers bounds the mounts that an environment can ask for.
const maxLayers = 64

// wish is a folder that should be writable, with its links resolved.
type wish struct{ dir, why string }

// layered reports whether the image's usual folders become writable.
func (h *hardening) layered() bool { return h.Profile.Scratch.Layered() && h.mayLayer() }

// mayLayer is false for a root that is a host folder: a layer would open its
// private files to the user.
func (h *hardening) mayLayer() bool {
	return h.result.Role != Pause && !h.in.Root.Readonly && h.out.Root.Path == "rootfs"
}

// chooseWritable picks the folders that become scratch which starts with the
// image's files. The root mount itself stays read-only.
func chooseWritable(h *hardening) {
	if h.result.Role == Pause {
		return
	}
	volumes := h.wantAnonymous(h.declaredVolumes())
	if h.layered() {
		h.want(h.in.Process.Cwd, "the working folder")
		for _, dir := range volumes {
			h.want(dir, "a volume of the image")
		}
		h.want("/run", "for running programs")
		for _, dir := range []string{"/var/run", "/var/cache", "/var/log"} {
			if h.image().has(dir) {
				h.want(dir, "for running programs")
			}
		}
		h.wantToolHomes()
	} else {
		h.keepVolumesApart(volumes)
	}
	if h.out.Root.Path != "rootfs" && h.Profile.Scratch.Layered() {
		h.changed(wire.RuleWritable, "no folder of the root is writable, since it is a host folder and no image")
	}
	for _, dir := range h.Profile.Scratch.Writable {
		if !h.mayLayer() {
			break
		}
		if obstacle := h.want(dir, "listed in scratch.writable"); obstacle != "" {
			h.refuse(wire.RuleWritable, dir+" cannot be writable: "+obstacle, "remove it from scratch.writable or --writable; install what it needs in the image")
		}
	}
}

// declaredVolumes are the image's, as the engine, the client or containerd tells of them.
func (h *hardening) declaredVolumes() []string {
	listed, annotated := h.in.Annotations[wire.AnnotationVolumes]
	volumes := slices.Concat(h.volumes, strings.FieldsFunc(listed, func(r rune) bool { return r == ',' }))
	if !annotated {
		volumes = append(volumes, h.engine.unmountedVolumes()...)
	}
	if len(volumes) > maxLayers {
		h.refuse(wire.RuleWritable, fmt.Sprintf("the image declares %d volumes; the limit is %d", len(volumes), maxLayers), "declare a folder that holds several of them")
		return nil
	}
	return volumes
}

// keepVolumesApart serves the image's volumes where there are no layers. Left
// to the engine, they would lie unbounded on the host's disk.
func (h *hardening) keepVolumesApart(volumes []string) {
	for _, asked := range volumes {
		switch dir, err := h.Host.ResolveInImage(asked); {
		case err != nil || h.mounted(dir) || h.covering(dir) != nil:
		case !h.Host.ImageDirIsEmpty(dir) || h.sealed.isSystem(dir):
			h.changed(wire.RuleMounts, "the image's volume %s stays read-only", dir)
		default:
			h.changed(wire.RuleMounts, "the image's empty volume %s became scratch", dir)
			s := h.scratchOf(dir, h.Profile.Scratch.Tmpfs, sharedMode)
			s.movable = true
			h.scratch = append(h.scratch, s)
		}
	}
}

// want asks for a layer, and returns what stands in its way, if anything.
// What the caller mounted there, or above, serves in its place.
func (h *hardening) want(asked, why string) (obstacle string) {
	dir, err := h.Host.ResolveInImage(path.Join("/", asked))
	switch {
	case err != nil:
		return "the image's links lead nowhere"
	case h.covering(dir) != nil && !h.sealed.isSystem(dir), slices.ContainsFunc(h.wishes, func(w wish) bool { return w.dir == dir }):
		return ""
	}
	if obstacle = h.obstacle(dir); obstacle == "" {
		h.wishes = append(h.wishes, wish{dir, why})
	} else if dir != "/" {
		h.changed(wire.RuleWritable, "%s (%s) stays read-only: %s", h.result.shown(dir), why, obstacle)
	}
	return obstacle
}

func (h *hardening) obstacle(dir string) string {
	switch {
	case h.sealed.isSystem(dir):
		return "it is a system folder"
	case h.sealed.holdsProgram(dir):
		return "it holds a program that commands.allow lists"
	case !h.canBeFolder(dir):
		return "it is not a folder"
	case len(h.wishes) >= maxLayers:
		return fmt.Sprintf("%d folders are writable already", maxLayers)
	}
	return ""
}

func (h *hardening) canBeFolder(dir string) bool {
	mode, _, err := h.Host.LstatInImage(dir)
	return mode.IsDir() || errors.Is(err, fs.ErrNotExist)
}

// covering returns the caller's deepest mount at or above place, if any.
func (h *hardening) covering(place string) (top *specs.Mount) {
	mounts := slices.Clone(h.out.Mounts)
	for _, s := range h.scratch {
		if s.callers {
			mounts = append(mounts, specs.Mount{Destination: s.destination, Type: "tmpfs"})
		}
	}
	for _, m := range mounts {
		if within(m.Destination, place) && (top == nil || within(top.Destination, m.Destination)) {
			top = &m
		}
	}
	return top
}

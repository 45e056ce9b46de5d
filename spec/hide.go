package spec

import (
	"encoding/csv"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/gitrepo"
	"github.com/bellglass/bellglass/internal/wire"
)

const maxHidden = 100

// hide masks the paths of the annotation, in every bind that shows them.
func (h *hardening) hide() {
	reader := csv.NewReader(strings.NewReader(h.in.Annotations[wire.AnnotationHide]))
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, true
	lines, err := reader.ReadAll()
	paths := slices.DeleteFunc(slices.Concat(lines...), func(p string) bool { return p == "" })
	if err != nil || len(paths) > maxHidden || slices.ContainsFunc(paths, func(p string) bool { return !path.IsAbs(p) }) {
		h.refuse(wire.RuleAnnotations, fmt.Sprintf("the annotation %s is no list of at most %d absolute paths", wire.AnnotationHide, maxHidden),
			"name each path as the container sees it, with commas between; hide a folder in place of many files")
		return
	}
	masks := map[string]HostFile{}
	for _, asked := range paths {
		h.findHidden(path.Clean(asked), masks)
	}
	h.mask(masks)
}

func (h *hardening) findHidden(asked string, masks map[string]HostFile) {
	var top view
	inside := asked
	for _, v := range h.views {
		// Only the part above the bind has the image's links.
		for dir := asked; dir != "/"; dir = path.Dir(dir) {
			if resolved, _ := h.Host.ResolveInImage(dir); (dir == v.destination || resolved == v.destination) && len(v.destination) > len(top.destination) {
				top, inside = v, "."+strings.TrimPrefix(asked, dir)
			}
		}
	}
	if top.destination == "" {
		if h.result.Role == Standalone { // a pod's annotation serves all its containers
			h.refuse(wire.RuleHostMount, "cannot hide "+asked+", which lies in no host folder or volume", "name a path inside a mount")
		}
		return
	}
	hostPath, turns := gitrepo.Follow(h.Host, top.path, inside)
	file, err := h.Host.Stat(hostPath)
	if err != nil {
		h.refuse(wire.RuleHostMount, "cannot hide "+asked+", which does not exist", "correct the path, or create the file first")
		return
	}
	h.noteCase(hostPath)
	h.noteLinks(hostPath, Hidden)
	for _, v := range h.views {
		if place, ok := v.shows(hostPath); ok && place != v.destination {
			masks[place] = file
		} else if within(hostPath, v.path) {
			h.refuse(wire.RuleHostMount, "cannot hide "+asked+", since the mount at "+v.destination+" shows it", "remove that mount")
		}
		// Or the next sandbox would hide whatever this one pointed the link at.
		for _, turn := range turns {
			if place, ok := v.shows(turn.Path); ok && turn.IsLink {
				h.addPlace(place, ReadOnly)
			}
		}
	}
}

func (h *hardening) mask(masks map[string]HostFile) {
	var done []string
	for _, place := range slices.Sorted(maps.Keys(masks)) {
		if slices.ContainsFunc(done, func(dir string) bool { return within(dir, place) }) {
			continue
		}
		done = append(done, place)
		h.addPlace(place, Hidden)
		h.changed(wire.RuleHostMount, "%s is hidden", place)
		if !masks[place].Mode.IsDir() {
			h.addFile(place, nil)
			continue
		}
		h.result.Live.EmptyDir = filepath.Join(h.Bundle, WorkDir, "empty")
		h.out.Mounts = append(h.out.Mounts, specs.Mount{
			Destination: place, Type: "bind", Source: h.result.Live.EmptyDir,
			Options: append([]string{"bind", "rprivate"}, h.mountOptions(place, false, true)...),
		})
	}
}

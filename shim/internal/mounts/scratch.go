package mounts

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bellglass/bellglass/internal/savedtree"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
)

// Scratch is a mount whose files end with the sandbox.
type Scratch struct {
	Path string
	// Layer is nil for a tmpfs, and for the /tmp on disk of a rootless sandbox.
	Layer *spec.Layer
	// InGVisor is set where only gVisor can read what was written.
	InGVisor bool
}

// ScratchOf lists parents first.
func ScratchOf(hardened *spec.Result) (all []Scratch) {
	// Only a layer that lies under gVisor's own overlay has a hint.
	hints := slices.Collect(maps.Values(hardened.Spec.Annotations))
	for _, m := range hardened.Spec.Mounts {
		if i := slices.IndexFunc(hardened.Layers.Folders, func(l spec.Layer) bool { return l.Target == m.Source }); i >= 0 {
			all = append(all, Scratch{m.Destination, &hardened.Layers.Folders[i], slices.Contains(hints, m.Source)})
		} else if m.Source == hardened.TmpDir && m.Source != "" || m.Type == "tmpfs" && m.Destination != "/dev" && !slices.Contains(m.Options, "ro") {
			all = append(all, Scratch{Path: m.Destination, InGVisor: true})
		}
	}
	return all
}

// listScratch tells the clients of a kept sandbox what a snapshot covers. It
// must follow the layers' attach, in their mount namespace.
func (s *Set) listScratch() error {
	hardened, w := s.hardened, &s.working
	if hardened.IdleTimeout == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	list := wire.Scratch{Room: hardened.Limits.Memory + hardened.Layers.Size + hardened.TmpDirSize}
	var upper string
	for _, scratch := range ScratchOf(hardened) {
		folder := wire.ScratchFolder{Path: scratch.Path, IsLayer: scratch.Layer != nil}
		if !scratch.InGVisor && !scratch.Layer.Fresh {
			if upper == "" {
				hold, err := os.Open(s.layers.written())
				if err != nil {
					return err
				}
				w.holds, upper = append(w.holds, hold), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), hold.Fd())
			}
			if folder.Upper, folder.Marks = upper, savedtree.TrustedMarks; userns.Inside() {
				folder.Marks = savedtree.UserMarks
			}
		}
		list.Folders = append(list.Folders, folder)
	}
	text, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.layers.bundle, wire.ScratchList), text, 0o600)
}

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

// listScratch tells the clients of a kept sandbox what a snapshot covers. It
// must follow the layers' attach, in their mount namespace.
func (s *Set) listScratch() error {
	hardened, w := s.hardened, &s.working
	if hardened.IdleTimeout == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	list := wire.Scratch{Room: hardened.Limits.Memory + hardened.Layers.Size}
	hints := slices.Collect(maps.Values(hardened.Spec.Annotations))
	var upper string
	for _, m := range hardened.Spec.Mounts {
		folder := wire.ScratchFolder{Path: m.Destination}
		i := slices.IndexFunc(hardened.Layers.Folders, func(l spec.Layer) bool { return l.Target == m.Source })
		switch {
		case i >= 0:
			folder.IsLayer = true
		case m.Source == hardened.TmpDir && m.Source != "":
			list.Room += hardened.TmpDirSize
		case m.Type != "tmpfs" || m.Destination == "/dev" || slices.Contains(m.Options, "ro"):
			continue
		}
		// Only a layer that lies under gVisor's own overlay has a hint, and the host's then knows nothing.
		if folder.IsLayer && !hardened.Layers.Folders[i].Fresh && !slices.Contains(hints, m.Source) {
			if upper == "" {
				hold, err := os.Open(s.layers.written())
				if err != nil {
					return err
				}
				w.holds, upper = append(w.holds, hold), fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), hold.Fd())
			}
			if folder.Upper, folder.Marks = filepath.Join(upper, folder.Path), savedtree.TrustedMarks; userns.Inside() {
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

package mounts

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
)

// working holds open the layer of a kept sandbox's working folder, which no
// path on the host leads to, so that 'bellglass diff' can read it.
type working struct {
	// dir is empty where none is to be shown.
	dir string

	mu    sync.Mutex // guards the rest
	file  string
	holds []*os.File
}

// workingDirOf is empty unless the host's overlay has all that is written in the working folder.
func workingDirOf(hardened *spec.Result) string {
	dir, nearest := hardened.Spec.Process.Cwd, ""
	for _, m := range hardened.Spec.Mounts { // parents come first
		if isWithin(m.Destination, dir) {
			nearest = m.Source
		}
	}
	isLayer := slices.ContainsFunc(hardened.Layers.Folders, func(l spec.Layer) bool { return l.Target == nearest })
	// Only a layer that lies under gVisor's own overlay has a hint.
	hasOwnOverlay := slices.Contains(slices.Collect(maps.Values(hardened.Spec.Annotations)), nearest)
	if hardened.IdleTimeout == 0 || !isLayer || hasOwnOverlay {
		return ""
	}
	return dir
}

func isWithin(dir, place string) bool { return strings.HasPrefix(place+"/", dir+"/") }

// show must follow the layers' attach, in their mount namespace.
func (w *working) show(l *layers) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, folder := range slices.Backward(l.Folders) {
		if w.dir == "" || !isWithin(folder.Path, w.dir) {
			continue
		}
		view, err := os.Open(folder.Target)
		if err != nil {
			return err
		}
		w.holds = append(w.holds, view)
		upper := view
		if !folder.Fresh {
			// The overlay that was mounted last left this thread beside its upper folder.
			if upper, err = openBeneath("fs", folder.Path); err != nil {
				return err
			}
			w.holds = append(w.holds, upper)
		}
		link := func(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }
		text, err := json.Marshal(wire.Layer{Path: folder.Path, Dir: filepath.Clean("." + strings.TrimPrefix(w.dir, folder.Path)), View: link(view), Upper: link(upper)})
		if err != nil {
			return err
		}
		w.file = filepath.Join(l.bundle, wire.WorkingFolder)
		return os.WriteFile(w.file, text, 0o600)
	}
	return nil
}

// HideWorkingFolder lets go of that layer, whose memory is then free once the sandbox has ended.
func (s *Set) HideWorkingFolder() {
	w := &s.working
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != "" {
		_ = os.Remove(w.file) // or it goes with the bundle
	}
	for _, hold := range w.holds {
		_ = hold.Close()
	}
	w.file, w.holds = "", nil
}

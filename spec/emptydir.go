package spec

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

// EmptyDir is a pod's volume that the shim must make a tmpfs of at most Size.
// kubelet unmounts it with the pod, whatever its medium.
type EmptyDir struct {
	Dir  HostFile
	Size int64
}

// boundEmptyDirs keeps a pod from filling the node's disk: kubelet enforces a
// sizeLimit only by evicting the pod later. A Memory volume is bounded too, as
// its files outlive the sandbox that they were charged to. It acts on the pause
// container, before kubelet binds any subPath from the volumes.
func boundEmptyDirs(h *hardening) {
	if h.result.Role != Pause {
		return
	}
	dirs, err := h.listEmptyDirs()
	if err != nil {
		h.refuse(wire.RuleMounts, "cannot list the pod's emptyDir volumes: "+err.Error(), "check kubelet_root in the config")
	}
	diskSize := int64(h.Profile.Scratch.EmptyDir)
	dirs = slices.DeleteFunc(dirs, func(dir HostFile) bool { return !dir.InMemory && diskSize == 0 })
	for _, dir := range dirs {
		size := wholePages(scratchBudget(h.result.Limits) / int64(len(dirs)))
		if dir.InMemory {
			h.changed(wire.RuleMounts, "the emptyDir %s holds at most %s", filepath.Base(dir.Path), units.Size(size))
		} else {
			size = wholePages(min(size, diskSize))
			h.changed(wire.RuleMounts, "the emptyDir %s became a tmpfs of %s", filepath.Base(dir.Path), units.Size(size))
		}
		h.result.EmptyDirs = append(h.result.EmptyDirs, EmptyDir{dir, size})
	}
}

func (h *hardening) listEmptyDirs() (dirs []HostFile, err error) {
	pod, _ := h.engine.(cri)
	if pod.dir == "" {
		return nil, nil
	}
	parent := filepath.Join(pod.dir, "volumes", emptyDirPlugin)
	names, err := h.Host.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		// One that cannot be read is refused when a container mounts it.
		path := filepath.Join(parent, name)
		if dir, err := h.Host.Stat(path); err == nil && dir.Path == path && dir.Mode.IsDir() {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func (h *hardening) checkEmptyDirIsBounded(destination string, source HostFile) bool {
	if source.InMemory || h.Profile.Scratch.EmptyDir == 0 {
		return true
	}
	h.refuse(wire.RuleMounts, "the emptyDir at "+destination+" lies unbounded on the node's disk",
		`set medium: Memory, or use a profile with scratch.empty_dir = "disk"`)
	return false
}

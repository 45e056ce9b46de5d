package spec

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/bellglass/bellglass/profiles"
)

// EmptyDir is a pod's volume on the node's disk, over which the shim must
// mount a tmpfs. kubelet unmounts it with the pod, as it does a Memory one.
type EmptyDir struct {
	Dir  HostFile
	Size int64
}

// boundEmptyDirs keeps a pod from filling the node's disk: kubelet enforces a
// sizeLimit only by evicting the pod later. It acts on the pause container,
// before kubelet binds any subPath from the volumes.
func boundEmptyDirs(h *hardening) {
	if h.result.Role != Pause || h.pod.dir == "" || h.Profile.Scratch.EmptyDir == 0 {
		return
	}
	parent := filepath.Join(h.pod.dir, "volumes", emptyDirPlugin)
	names, err := h.Host.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.refuse(RuleMounts, "cannot list the pod's emptyDir volumes: "+err.Error(), "check kubelet_root in the config")
	}
	var onDisk []HostFile
	for _, name := range names {
		// One that cannot be read is refused when a container mounts it.
		path := filepath.Join(parent, name)
		if dir, err := h.Host.Stat(path); err == nil && dir.Path == path && dir.Mode.IsDir() && !dir.InMemory {
			onDisk = append(onDisk, dir)
		}
	}
	for _, dir := range onDisk {
		size := wholePages(min(int64(h.Profile.Scratch.EmptyDir), scratchBudget(h.result.Limits)/int64(len(onDisk))))
		h.result.EmptyDirs = append(h.result.EmptyDirs, EmptyDir{dir, size})
		h.changed(RuleMounts, "the emptyDir %s became a tmpfs of %s", filepath.Base(dir.Path), profiles.Size(size))
	}
}

func (h *hardening) checkEmptyDirIsBounded(destination string, source HostFile) bool {
	if source.InMemory || h.Profile.Scratch.EmptyDir == 0 {
		return true
	}
	h.refuse(RuleMounts, "the emptyDir at "+destination+" lies unbounded on the node's disk",
		`set medium: Memory, or use a profile with scratch.empty_dir = "disk"`)
	return false
}

package spec

import (
	"path/filepath"
	"strings"
)

const (
	emptyDirPlugin = "kubernetes.io~empty-dir"
	csiPlugin      = "kubernetes.io~csi"
	criPluginDir   = "/io.containerd.grpc.v1.cri/"
)

var volumePlugins = map[string]sourceKind{
	emptyDirPlugin:               podEmptyDir,
	"kubernetes.io~configmap":    podConfig,
	"kubernetes.io~secret":       podConfig,
	"kubernetes.io~downward-api": podConfig,
	"kubernetes.io~projected":    podProjected,
	csiPlugin:                    podStorage,
	"kubernetes.io~local-volume": podStorage,
	"kubernetes.io~nfs":          podStorage,
	"kubernetes.io~iscsi":        podStorage,
	"kubernetes.io~fc":           podStorage,
}

// classifyInPod recognises what kubelet and containerd made for this pod. A
// hostPath can be any text, so each match is whole, and holds an ID that did
// not exist when the pod was written.
func (h *hardening) classifyInPod(path string) sourceKind {
	if parts, ok := below(h.pod.dir, path); ok {
		switch {
		case len(parts) == 1 && parts[0] == "etc-hosts":
			return engineFile
		case len(parts) == 3 && parts[0] == "containers":
			return podTerminationLog
		case len(parts) >= 3 && parts[0] == "volumes" && path == h.volumeDir(parts[1], parts[2]):
			return volumeKind(parts[1], parts[2])
		case len(parts) == 4 && parts[0] == "volume-subpaths":
			return h.classifySubPath(parts[1], path)
		}
		return hostPath
	}
	sandbox := SandboxID(h.in)
	dir, name := filepath.Split(path)
	switch {
	case strings.HasSuffix(dir, criPluginDir+"sandboxes/"+sandbox+"/"):
		if name == "shm" {
			return podShm
		}
		if name == "hostname" || name == "resolv.conf" || name == "hosts" {
			return engineFile
		}
	case strings.HasSuffix(dir, criPluginDir+"containers/"+h.ID+"/volumes/"):
		return imageVolume
	case strings.Contains(dir, criPluginDir+"image-volumes/"+sandbox+"/"):
		return podConfig
	}
	return hostPath
}

func (h *hardening) volumeDir(plugin, name string) string {
	dir := filepath.Join(h.pod.dir, "volumes", plugin, name)
	if plugin == csiPlugin {
		return filepath.Join(dir, "mount")
	}
	return dir
}

func volumeKind(plugin, name string) sourceKind {
	kind, known := volumePlugins[plugin]
	if !known {
		return podUnknown
	}
	if kind == podProjected && strings.HasPrefix(name, "kube-api-access-") {
		return podToken
	}
	return kind
}

// classifySubPath finds the volume that kubelet bound path from. The name
// alone would not do: a hostPath can share one with a persistent volume.
func (h *hardening) classifySubPath(volume, path string) sourceKind {
	// With no folder of volumes, nothing matches, and the host path rule decides.
	plugins, _ := h.Host.ReadDir(filepath.Join(h.pod.dir, "volumes"))
	for _, plugin := range plugins {
		if h.Host.BoundFrom(h.volumeDir(plugin, volume), path) {
			return volumeKind(plugin, volume)
		}
	}
	return podHostSubPath
}

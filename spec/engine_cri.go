package spec

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// cri is containerd's CRI plugin, acting for kubelet.
type cri struct {
	plain
	// dir is where kubelet keeps the pod's files, with its links resolved.
	dir string
}

func newCRI(h *hardening) cri {
	if id := SandboxID(h.in); id == "" || (h.result.Role == Pause) != (id == h.ID) {
		h.refuse(wire.RuleRunsc, "the container's type and its sandbox ID disagree", "leave the io.kubernetes.cri annotations to containerd")
	}
	c := cri{plain: plain{h}}
	if uid := h.in.Annotations[criSandboxUID]; isFileName(uid) {
		root := h.Config.KubeletRoot
		if resolved, err := h.Host.Stat(root); err == nil {
			root = resolved.Path
		}
		c.dir = filepath.Join(root, "pods", uid)
	}
	return c
}

func (cri) needsAnnotation(key string) bool { return key == criContainerType || key == criSandboxID }
func (cri) unmountedVolumes() []string      { return nil }
func (cri) favoursAgainstOOM() bool         { return true }
func (cri) hint(_, pod string) string       { return pod }

// ownsNamespace recognises how CRI names the pod's. The path itself never reaches runsc.
func (c cri) ownsNamespace(kind specs.LinuxNamespaceType, path string) bool {
	switch {
	case kind == specs.NetworkNamespace:
		return true
	case c.result.Role == Pause:
		return false
	case c.Sandbox == nil: // judged away from a running pod
		return true
	}
	return path == fmt.Sprintf("/proc/%d/ns/%s", c.Sandbox.Pid, kind)
}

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

// classify recognises what kubelet and containerd made for this pod. A
// hostPath can be any text, so each match is whole, and holds an ID that did
// not exist when the pod was written.
func (c cri) classify(_ specs.Mount, source HostFile) sourceKind {
	path := source.Path
	if parts, ok := below(c.dir, path); ok {
		switch {
		case len(parts) == 1 && parts[0] == "etc-hosts":
			return engineFile
		case len(parts) == 3 && parts[0] == "containers":
			return podTerminationLog
		case len(parts) >= 3 && parts[0] == "volumes" && path == c.volumeDir(parts[1], parts[2]):
			return volumeKind(parts[1], parts[2])
		case len(parts) == 4 && parts[0] == "volume-subpaths":
			return c.classifySubPath(parts[1], path)
		}
		return hostPath
	}
	sandbox := SandboxID(c.in)
	dir, name := filepath.Split(path)
	switch {
	case strings.HasSuffix(dir, criPluginDir+"sandboxes/"+sandbox+"/"):
		if name == "shm" {
			return podShm
		}
		if name == "hostname" || name == "resolv.conf" || name == "hosts" {
			return engineFile
		}
	case strings.HasSuffix(dir, criPluginDir+"containers/"+c.ID+"/volumes/"):
		return imageVolume
	case strings.Contains(dir, criPluginDir+"image-volumes/"+sandbox+"/"):
		return podConfig
	}
	return hostPath
}

func (c cri) volumeDir(plugin, name string) string {
	dir := filepath.Join(c.dir, "volumes", plugin, name)
	if plugin == csiPlugin {
		return filepath.Join(dir, "mount")
	}
	return dir
}

// emptyDirOf finds the emptyDir that source is, or is a subPath of.
func (c cri) emptyDirOf(source HostFile) (dir string, found bool) {
	if c.classify(specs.Mount{}, source) != podEmptyDir {
		return "", false
	}
	if parts, _ := below(c.dir, source.Path); parts[0] == "volume-subpaths" {
		return c.volumeDir(emptyDirPlugin, parts[1]), true
	}
	return source.Path, true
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
func (c cri) classifySubPath(volume, path string) sourceKind {
	// With no folder of volumes, nothing matches, and the host path rule decides.
	plugins, _ := c.Host.ReadDir(filepath.Join(c.dir, "volumes"))
	for _, plugin := range plugins {
		if c.Host.BoundFrom(c.volumeDir(plugin, volume), path) {
			return volumeKind(plugin, volume)
		}
	}
	return podHostSubPath
}

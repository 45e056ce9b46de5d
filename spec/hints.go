package spec

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// mountHint tells gVisor how to serve one bind. It reads hints only from a
// sandbox's first container.
type mountHint struct{ source, kind, share, options string }

func (h *hardening) addHint(hint mountHint) {
	prefix := runscPrefix + "spec.mount." + path.Base(path.Dir(hint.source)) + "-" + path.Base(hint.source) + "."
	for key, value := range map[string]string{"source": hint.source, "type": hint.kind, "share": hint.share, "options": hint.options} {
		if value != "" {
			h.out.Annotations[prefix+key] = value
		}
	}
}

// hintMounts lets gVisor cache the layers, which nothing else can change but docker cp.
func hintMounts(h *hardening) {
	if h.result.Role != Standalone || h.result.Docker != nil || len(h.result.Layers.Folders) == 0 {
		return
	}
	h.result.CachesMounts = true
	for _, b := range h.result.Binds {
		h.addHint(mountHint{source: b.Target, kind: "bind", share: "shared"})
	}
	if !h.Host.InUserNamespace() || h.Host.TmpfsKeepsUserAttributes() {
		return
	}
	// The host's overlay could not record that a folder was replaced. gVisor's
	// own goes on top, and keeps all its data in one file of the bounded layer.
	for _, layer := range h.result.Layers.Folders {
		if !layer.Fresh {
			h.addHint(mountHint{source: layer.Target, kind: "bind", share: "container"})
		}
	}
}

// putTmpOnDisk is scratch.disk for a rootless containerd, which has no loop
// devices. gVisor keeps the data in a file, and the inodes in memory.
func (h *hardening) putTmpOnDisk() {
	i := slices.IndexFunc(h.scratch, func(s scratchMount) bool { return s.movable && s.destination == "/tmp" })
	if i < 0 || h.result.Role != Standalone {
		h.refuse(wire.RuleWritable, "rootless containerd can put on disk only an empty /tmp, outside a pod",
			"leave out scratch.disk and --disk, or use a containerd that runs as root")
		return
	}
	h.scratch = slices.Delete(h.scratch, i, i+1)
	h.result.TmpDir = filepath.Join(h.Bundle, DiskDir, "tmp")
	options, size := h.mountOptions("/tmp", true, false), h.Profile.Scratch.Disk
	h.result.TmpDirSize = int64(size)
	h.out.Mounts = append(h.out.Mounts, specs.Mount{Destination: "/tmp", Type: "bind", Source: h.result.TmpDir, Options: append([]string{"bind", "rprivate"}, options...)})
	h.addHint(mountHint{h.result.TmpDir, "tmpfs", "container", fmt.Sprintf("%s,size=%d,mode=%o", strings.Join(options, ","), size, sharedMode)})
	h.changed(wire.RuleWritable, "/tmp has %s on disk; rootless containerd keeps all other scratch in memory", size)
}

package spec

import (
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Annotations that containerd's CRI plugin writes. It writes them after the
// pod's own, so a pod cannot forge them.
const (
	criContainerType    = "io.kubernetes.cri.container-type"
	criContainerName    = "io.kubernetes.cri.container-name"
	criSandboxID        = "io.kubernetes.cri.sandbox-id"
	criSandboxName      = "io.kubernetes.cri.sandbox-name"
	criSandboxNamespace = "io.kubernetes.cri.sandbox-namespace"
	criSandboxUID       = "io.kubernetes.cri.sandbox-uid"
	criSandboxMemory    = "io.kubernetes.cri.sandbox-memory"
	criSandboxCPUQuota  = "io.kubernetes.cri.sandbox-cpu-quota"
	criSandboxCPUPeriod = "io.kubernetes.cri.sandbox-cpu-period"
)

// Role is a container's place in its sandbox.
type Role int

// The roles.
const (
	// Standalone is alone in its sandbox, as under ctr and nerdctl.
	Standalone Role = iota
	// Pause is a pod's first container. It starts the sandbox and runs nothing.
	Pause
	// PodMember joins the sandbox of its pod.
	PodMember
)

// RoleOf reads a container's role from its spec.
func RoleOf(s *specs.Spec) Role {
	switch kind := s.Annotations[criContainerType]; {
	case kind == "container":
		return PodMember
	case kind == "sandbox" && SandboxID(s) != "":
		return Pause
	}
	return Standalone
}

// SandboxID is the ID of the pause container of the spec's pod.
func SandboxID(s *specs.Spec) string { return s.Annotations[criSandboxID] }

// Selection is what the spec says about the choice of a profile.
func Selection(s *specs.Spec) profiles.Selection {
	selection := profiles.Selection{Requested: s.Annotations[wire.AnnotationProfile]}
	if RoleOf(s) != Standalone {
		selection.Namespace = s.Annotations[criSandboxNamespace]
	}
	return selection
}

// pod is where kubelet keeps the files of the container's pod.
type pod struct {
	// dir has its links resolved. It is empty outside a pod.
	dir string
}

func (h *hardening) inPod() bool { return h.result.Role != Standalone }

func (h *hardening) readPod() {
	if !h.inPod() {
		return
	}
	if id := SandboxID(h.in); id == "" || (h.result.Role == Pause) != (id == h.ID) {
		h.refuse(wire.RuleRunsc, "the container's type and its sandbox ID disagree", "leave the io.kubernetes.cri annotations to containerd")
	}
	uid := h.in.Annotations[criSandboxUID]
	if !isFileName(uid) {
		return
	}
	root := h.Config.KubeletRoot
	if resolved, err := h.Host.Stat(root); err == nil {
		root = resolved.Path
	}
	h.pod.dir = filepath.Join(root, "pods", uid)
}

func isFileName(s string) bool {
	return s != "" && s != "." && s != ".." && !strings.ContainsAny(s, "/\x00")
}

// below splits the part of path that lies under dir. Both must be clean.
func below(dir, path string) (parts []string, ok bool) {
	if dir == "" {
		return nil, false
	}
	if path == dir {
		return nil, true
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	if !ok {
		return nil, false
	}
	return strings.Split(rest, "/"), true
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

package spec

import (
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
	case hasOwnRoot(s): // Docker passes on any annotation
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

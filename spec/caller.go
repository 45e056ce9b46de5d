package spec

import (
	"cmp"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Caller is a container as its engine names it.
type Caller struct {
	// Name is nerdctl's, or the container's in its pod.
	Name string
	// These are empty outside a pod.
	Image, PodNamespace, PodName, PodUID string
}

// CallerOf reads a container's names from its spec.
func CallerOf(s *specs.Spec) Caller {
	a := s.Annotations
	if RoleOf(s) == Standalone {
		return Caller{Name: a[nerdctlName]}
	}
	return Caller{
		Name: a[criContainerName], Image: cmp.Or(a["io.kubernetes.cri.image-name"], a["io.kubernetes.cri.podsandbox.image-name"]),
		PodNamespace: a[criSandboxNamespace], PodName: a[criSandboxName], PodUID: a[criSandboxUID],
	}
}

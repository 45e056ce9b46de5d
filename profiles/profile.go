// Package profiles reads the administrator's config and profile files, holds
// the built-in profiles, and decides which profile applies to a container.
package profiles

import (
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/seccomp"
)

// Profile is a resolved profile: everything it extends is already merged in.
type Profile struct {
	Name, Description string
	Limits            Limits
	Scratch           Scratch
	Syscalls          seccomp.Policy
	Mounts            Mounts
	Egress            Egress
	Ingress           Ingress
	Commands          Commands
	Audit             Audit
	// Ports come from Selection.Settings alone. They are no part of TOML or Digest.
	Ports []Port
	// Review is like Ports.
	Review Review
	// Keeping is like Ports.
	Keeping Keeping
}

// Limits bound a sandbox's resources; zero means none.
//
// Memory, Processes, CPUs and OpenFiles are ceilings. They also apply when the
// caller sets nothing, unless the matching default is set. A resolved profile
// has OpenFiles, and a ceiling or a default for both memory and processes.
type Limits struct {
	Memory, DefaultMemory       units.Size
	Processes, DefaultProcesses int64
	CPUs                        float64
	OpenFiles                   int64
	Timeout                     time.Duration
}

// Mounts says what of the host a sandbox may see.
type Mounts struct {
	Allow []HostPath
	// KeepTokens keeps a pod's service-account token and projected volumes.
	KeepTokens bool
	// WritableGit lets a sandbox change what git would run on the host.
	WritableGit bool
}

// HostPath is a host file or folder that may be mounted, with all below it.
type HostPath struct {
	Path     string // absolute and cleaned
	Writable bool
}

// allow adds a path. A second entry for one path replaces the first, so that a
// profile can take back the write access of the profile it extends.
func (m *Mounts) allow(path HostPath) {
	if i := m.index(path.Path); i >= 0 {
		m.Allow[i] = path
		return
	}
	m.Allow = append(m.Allow, path)
}

func (m *Mounts) index(path string) int {
	return slices.IndexFunc(m.Allow, func(allowed HostPath) bool { return allowed.Path == path })
}

// Package invariants is the second reader of a hardened spec. It parses the
// spec as runc would, and checks what every sandbox is promised.
//
// It shares no code with package spec and keeps its own lists, so that one
// mistake cannot pass both.
package invariants

import (
	"github.com/bellglass/bellglass/profiles"
)

// Context is what a spec was hardened for.
type Context struct {
	// Bundle is the container's folder, as an absolute path.
	Bundle       string
	Profile      *profiles.Profile
	AllowedHooks []string
	// LayersInMemory is the bound on the layers, which the spec does not show.
	LayersInMemory int64
}

// Violation is one broken invariant.
type Violation struct {
	Invariant string `json:"invariant"`
	Detail    string `json:"detail"`
}

func (v Violation) String() string { return v.Invariant + ": " + v.Detail }

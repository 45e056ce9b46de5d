//go:build !cgo

package invariants

import "github.com/opencontainers/runtime-spec/specs-go"

// Check returns ErrUnavailable.
func Check(*specs.Spec, Context) ([]Violation, error) { return nil, ErrUnavailable }

package profiles

import (
	"embed"
	"slices"
)

// The built-in profiles.
const (
	Default       = "default"
	Strict        = "strict"
	SingleProgram = "single-program"
)

//go:embed builtin/*.toml
var builtinFiles embed.FS

// BuiltinNames lists the built-in profiles, from the loosest to the tightest.
func BuiltinNames() []string { return []string{Default, Strict, SingleProgram} }

func isBuiltin(name string) bool { return slices.Contains(BuiltinNames(), name) }

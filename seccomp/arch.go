package seccomp

import (
	"fmt"
	"runtime"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// Arch is a processor architecture, spelt as GOARCH spells it.
type Arch string

// The architectures that gVisor runs on.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// NativeArch returns the architecture of the running program.
func NativeArch() Arch { return Arch(runtime.GOARCH) }

// Has reports whether the architecture has a syscall of that name.
func (a Arch) Has(name string) bool {
	switch a {
	case AMD64:
		return inTable(commonSyscalls, name) || inTable(amd64Syscalls, name)
	case ARM64:
		return inTable(commonSyscalls, name)
	}
	return false
}

func (a Arch) ociName() (specs.Arch, error) {
	switch a {
	case AMD64:
		return specs.ArchX86_64, nil
	case ARM64:
		return specs.ArchAARCH64, nil
	}
	return "", fmt.Errorf("unsupported architecture %q: gVisor runs on %s and %s", a, AMD64, ARM64)
}

// Known reports whether any supported architecture has the syscall. A policy
// may name such a call everywhere, so that one profile serves a mixed cluster.
func Known(name string) bool { return AMD64.Has(name) || ARM64.Has(name) }

// Syscalls lists every name that Known accepts, sorted.
func Syscalls() []string { return sortedSet(slices.Concat(commonSyscalls, amd64Syscalls)) }

func inTable(table []string, name string) bool {
	_, found := slices.BinarySearch(table, name)
	return found
}

func sortedSet(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return slices.Compact(names)
}

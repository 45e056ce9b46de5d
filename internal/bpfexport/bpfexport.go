// Package bpfexport compiles an OCI seccomp filter with libseccomp. gVisor has
// a compiler of its own; this one serves other tools, and checks our filters.
package bpfexport

// Format is a form in which libseccomp writes a program.
type Format int

const (
	// Binary is an array of the kernel's struct sock_filter.
	Binary Format = iota
	// PseudoCode is libseccomp's readable form.
	PseudoCode
)

// Package syscallname names this architecture's syscalls without cgo, which
// the shim does without. A test holds the names to libseccomp's.
package syscallname

import "strconv"

// Of returns a syscall's name, or its number where it has none.
func Of(number uint64) string {
	if Known(number) {
		return names[number]
	}
	return strconv.FormatUint(number, 10)
}

// Known reports whether the number has a name.
func Known(number uint64) bool { return number < uint64(len(names)) && names[number] != "" }

package wire

import (
	"path"
)

// Program is one of the static programs that are shipped beside the CLI, to be
// run inside sandboxes.
type Program string

// The programs.
const (
	Probe Program = "bellglass-probe"
	// Init is the first process of a kept sandbox, and its helper.
	Init Program = "bellglass-init"
)

// Inside is the program's path in a container that carries it.
func (p Program) Inside() string { return path.Join("/.bellglass", string(p)) }

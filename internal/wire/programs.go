package wire

import (
	"path"

	"github.com/bellglass/bellglass/internal/wire/inside"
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

// Spawned returns the end of args that Init would start, or nil. The
// shim judges that command as if it had been asked to start it.
func Spawned(args []string) []string { return inside.Started(args) }

package wire

import "path"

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

// InitSpawn is the argument by which Init starts a command in the background.
const InitSpawn = "spawn"

// Spawned returns the end of args that Init would start, or nil. The
// shim judges that command as if it had been asked to start it.
func Spawned(args []string) []string {
	if len(args) > 2 && path.Base(args[0]) == string(Init) && args[1] == InitSpawn {
		return args[2:]
	}
	return nil
}

package wire

import "path"

const (
	// InitProgram is the first process of a kept sandbox, and its helper.
	InitProgram = "bellglass-init"
	// InitSpawn is the argument by which InitProgram starts a command in the background.
	InitSpawn = "spawn"
)

// Spawned returns the end of args that InitProgram would start, or nil. The
// shim judges that command as if it had been asked to start it.
func Spawned(args []string) []string {
	if len(args) > 2 && path.Base(args[0]) == InitProgram && args[1] == InitSpawn {
		return args[2:]
	}
	return nil
}

// Package inside holds what passes between bellglass-init and those who run it.
// It is apart from package wire, which would triple that program's size.
package inside

import (
	"path"
	"time"
)

// Init is the program's path in a sandbox.
const Init = "/.bellglass/bellglass-init"

// The verbs for background jobs and the shell. The first three start a command.
const (
	// Spawn starts a job, and prints its ID.
	Spawn = "spawn"
	// Serve is Spawn, and then lasts as long as the job, so that the sandbox is not idle.
	Serve = "serve"
	// Shell becomes "sh -c LINE", with the kept folder and variables.
	Shell = "shell"
	// Logs, Follow, Jobs and Kill print a Reply on each line.
	Logs   = "logs"
	Follow = "follow"
	Jobs   = "jobs"
	Kill   = "kill"
)

// Note does nothing. Its exec puts its arguments in the audit log.
const Note = "note"

// Verbs are all that the shim starts Init with. Its others are for its own
// children, and one of them runs a command that no argument shows.
func Verbs() []string {
	return []string{Spawn, Serve, Shell, Logs, Follow, Jobs, Kill, Dial, Open, Attach, Steer, File, Note, "pack", "unpack", "seed", Save, Restore}
}

// IsInit reports whether args would run Init.
func IsInit(args []string) bool { return len(args) > 0 && path.Base(args[0]) == path.Base(Init) }

// IsLine reports whether args are "sh -c LINE", which is all that Shell runs.
func IsLine(args []string) bool {
	return len(args) == 3 && path.Base(args[0]) == "sh" && args[1] == "-c"
}

// Started returns the end of args that Init would start, or nil. The shim
// judges that command as if it had been asked to start it.
func Started(args []string) []string {
	if len(args) > 2 && IsInit(args) && (args[1] == Spawn || args[1] == Serve || args[1] == Shell || args[1] == Open) {
		return args[2:]
	}
	return nil
}

// EnvShell holds a ShellCall as JSON. The command never sees it.
const EnvShell = "BELLGLASS_SHELL"

// EnvLine brings a shell its line, which 'pkill -f' would match among its arguments.
const EnvLine = "BELLGLASS_LINE"

// ShellCall says what one call sets for itself, over what the shell has kept.
type ShellCall struct {
	Names []string
	Dir   bool
}

// Bounds on what the supervisor keeps.
const (
	MaxJobs = 32
	// MaxLog is how much of the end of its output a job keeps.
	MaxLog = 1 << 20
)

// Job is the state of a background process.
type Job struct {
	ID      string
	PID     int
	Args    []string
	Started time.Time
	// Status is set once it has ended.
	Status *int
}

// Reply tells of one job, and for a log brings its next piece.
type Reply struct {
	Job Job
	// Lost counts the bytes before Output that are no longer kept.
	Lost   int64
	Output []byte
}

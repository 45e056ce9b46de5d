// Command bellglass-init is the inside half of a kept sandbox. It lets jobs, the
// shell and 'bellglass cp' work with any image, and has no right that the workload lacks.
//
//	bellglass-init                          be the first process
//	bellglass-init supervise COUNT          keep jobs and the shell's state, as its child
//	bellglass-init tend                     be the parent of one job and of its orphans
//	bellglass-init spawn|serve COMMAND...   start a job, and print its ID
//	bellglass-init logs|follow ID           print a job's output so far, or to its end
//	bellglass-init jobs                     list the jobs
//	bellglass-init kill ID SIGNAL           signal a job and all that it started
//	bellglass-init shell sh -c LINE         run a line with the kept folder and variables
//	bellglass-init dial PORT                join a TCP port on loopback to its streams
//	bellglass-init note WORD                do nothing, but be in the audit log
//	bellglass-init remember PID             keep what that shell has changed
//
// The verbs that copy files are in copy.go. Package inside describes those for
// sessions and single files.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

var errUsage = errors.New("bellglass-init is for bellglass to run inside a sandbox: see 'bellglass start --help'")

// statusCannotRun is a shell's for a command that it could not start.
const statusCannotRun = 126

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		if os.Getpid() == 1 {
			beFirst()
		}
		return errUsage
	}
	// Started holds only where the shim has judged the command that follows.
	switch verb, started := args[0], inside.Started(os.Args); {
	case started != nil && verb == inside.Shell:
		fmt.Fprintln(os.Stderr, "bellglass: the line was not run:", becomeShell(started))
		os.Exit(statusCannotRun)
	case isSessionVerb(verb):
		return relaySession(verb, args[1:])
	case verb == inside.File:
		return workOnFiles(args[1:])
	case started != nil:
		return spawn(started, verb == inside.Serve)
	case verb == verbSupervise && len(args) == 2:
		return supervise(args[1])
	case verb == verbTend && len(args) == 1:
		return tend()
	case verb == verbRemember && len(args) == 2:
		if err := remember(args[1]); err != nil {
			return fmt.Errorf("bellglass: the shell's folder and variables were not kept: %w", err)
		}
		return nil
	case verb == inside.Jobs && len(args) == 1:
		return relay(request{Verb: verb})
	case (verb == inside.Logs || verb == inside.Follow) && len(args) == 2:
		return relay(request{Verb: verb, Job: args[1]})
	case verb == inside.Kill && len(args) == 3:
		return relay(request{Verb: verb, Job: args[1], Signal: args[2]})
	case verb == inside.Note:
		return nil
	case verb == inside.Dial && len(args) == 2:
		return bridge(args[1])
	case copyVerbs[verb] != nil:
		return copyVerbs[verb](args[1:])
	}
	return errUsage
}

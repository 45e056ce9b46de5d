package runsc

import (
	"regexp"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// LoadError is a command that cannot run, in a sandbox that could run another.
type LoadError struct {
	// Status is what a shell would exit with.
	Status int
	// Sentence is safe to print. Unlike runsc's text, it does not quote PATH.
	Sentence string
}

// Error has the words from which Docker's client picks 127 as its own status.
func (e *LoadError) Error() string {
	if e.Status == wire.StatusNotFound {
		return strings.Replace(e.Sentence, ": command not found (", ": executable file not found (", 1)
	}
	return e.Sentence
}

// runsc has no other way to tell these apart than its text.
var (
	missingProgram = regexp.MustCompile(`error finding executable "(.*?)" in PATH`)
	unloadable     = regexp.MustCompile(`failed to load (.*?): ([a-z ]+)`)
	missingDir     = regexp.MustCompile(`failed to (?:find initial|create process) working directory "(.*?)"`)
)

// loadError returns nil unless runsc's text blames the command.
func loadError(text string) *LoadError {
	for strings.Contains(text, `\"`) { // quoted once for each program that passed it on
		text = strings.ReplaceAll(text, `\"`, `"`)
	}
	status, flaw := wire.StatusCannotRun, fault.Error{}
	if match := missingProgram.FindStringSubmatch(text); match != nil {
		status, flaw.Cause, flaw.Hint = wire.StatusNotFound, match[1]+": command not found", "use an image that has it, or give its full path"
	} else if match := unloadable.FindStringSubmatch(text); match != nil {
		flaw.Cause, flaw.Hint = "cannot run "+match[1]+": "+match[2], "check its path, its mode and its first line"
		if strings.HasPrefix(match[2], "no such file") {
			status = wire.StatusNotFound
		}
	} else if match := missingDir.FindStringSubmatch(text); match != nil {
		flaw.Cause, flaw.Hint = "cannot enter "+match[1], "name a folder that exists inside"
	} else {
		return nil
	}
	return &LoadError{Status: status, Sentence: flaw.Error()}
}

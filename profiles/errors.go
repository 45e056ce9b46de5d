package profiles

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bellglass/bellglass/internal/safetext"
)

// Error is a fault in a config or profile file, or in finding one.
type Error struct {
	File  string // empty when no file is at fault
	Line  int    // zero when the fault is not on one line
	Cause string
	Hint  string // the way out
	err   error
}

// Error returns one line: "FILE:LINE: CAUSE (hint: HINT)".
func (e *Error) Error() string {
	text := e.Cause
	switch {
	case e.Line > 0:
		text = fmt.Sprintf("%s:%d: %s", e.File, e.Line, text)
	case e.File != "":
		text = e.File + ": " + text
	}
	if e.Hint != "" {
		text += " (hint: " + e.Hint + ")"
	}
	return safetext.Line(text)
}

// Unwrap returns the system's error, if the file could not be read.
func (e *Error) Unwrap() error { return e.err }

// NotAllowedError reports that an annotation asked for a profile that it may
// not pick. It does not say whether that profile exists.
type NotAllowedError struct {
	Name    string
	Allowed []string
}

func (e *NotAllowedError) Error() string {
	return safetext.Line(fmt.Sprintf("profile %s may not be picked here; allowed: %s", quote(e.Name), strings.Join(e.Allowed, ", ")))
}

// quote shows a value in a message, cut short so that the hint after it stays.
func quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(text[:most], "")) + "..."
	}
	return strconv.Quote(text)
}

// suggest names the candidate that word is likely a slip for, or else returns
// fallback.
func suggest(word string, candidates []string, fallback string) string {
	if len(word) > maxNameLength {
		return fallback
	}
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(word, candidate); distance < bestDistance && distance < len(word) {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return fallback
	}
	return fmt.Sprintf("did you mean %q?", best)
}

// suggestOneOf is suggest for a list short enough to show in full.
func suggestOneOf(word string, candidates []string) string {
	return suggest(word, candidates, "use one of "+strings.Join(candidates, ", "))
}

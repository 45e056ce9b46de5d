// Package diagnose reads the audit log for people: it finds a sandbox's
// records, follows them, and tells them as a timeline or as a summary.
//
// A record's text may come from the sandbox. All that is printed here is safe
// for a terminal.
package diagnose

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
)

// Query selects records from a folder of logs. A zero field selects all.
type Query struct {
	Dir string
	// Target is a container's ID, the start of a generated one, a name, or namespace/pod.
	Target string
	Trace  string
	Since  time.Time
}

func list(dir string) ([]audit.File, error) {
	files, err := audit.List(dir)
	return files, unreadable(err)
}

// unreadable words an error. A log that is gone is none: old ones are pruned at any time.
func unreadable(err error) error {
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot read the audit log: %w (hint: use sudo; it is private, since arguments may hold secrets)", err)
	}
	return fmt.Errorf("cannot read the audit log: %w", err)
}

package diagnose

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
)

const (
	pollInterval = 200 * time.Millisecond
	// lastWordWait is how long containerd's cleanup gets to record a shim's death.
	lastWordWait = 10 * time.Second
	// clockTick is the coarsest step of a file's time, within which a second change does not show.
	clockTick = 2 * time.Second
)

// Follow is Each, and then visits records as they come, until ctx ends or the
// Target's sandbox does.
func (q Query) Follow(ctx context.Context, v Visitor) error {
	arrivals := arrivals{dir: q.Dir}
	var readers []*reader
	if q.Target != "" {
		var err error
		if readers, err = q.find(false); err != nil {
			return err
		}
	}
	for {
		if q.Target == "" {
			files, err := arrivals.next()
			if err != nil {
				return err
			}
			readers = append(readers, q.readersOf(files)...)
		}
		var going []*reader
		for _, r := range readers {
			live := r.file.Live() // first, so that no record can follow the last read
			if err := r.read(v, live); err != nil {
				return err
			}
			if live || !r.ended && r.opened != nil && time.Since(r.opened.ModTime()).Abs() < lastWordWait {
				going = append(going, r)
			}
		}
		if readers = going; q.Target != "" && len(readers) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// arrivals tells of each log in a folder once, and lists the folder only when it has changed.
type arrivals struct {
	dir   string
	known map[string]bool
	// settled is the folder's time of change, once a listing is sure to be later.
	settled time.Time
}

func (a *arrivals) next() ([]audit.File, error) {
	info, err := os.Stat(a.dir)
	if err != nil || info.ModTime().Equal(a.settled) {
		return nil, unreadable(err)
	}
	if time.Since(info.ModTime()).Abs() > clockTick {
		a.settled = info.ModTime()
	}
	files, err := list(a.dir)
	known := a.known
	a.known = make(map[string]bool, len(files))
	for _, file := range files {
		a.known[file.Path] = true
	}
	return slices.DeleteFunc(files, func(file audit.File) bool { return known[file.Path] }), err
}

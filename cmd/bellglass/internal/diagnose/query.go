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
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
)

// Query selects records from a folder of logs. A zero field selects all.
type Query struct {
	Dir string
	// Target is a container's ID or its prefix, a name, or namespace/pod.
	Target string
	Trace  string
	Since  time.Time
}

// open returns a reader for each log that may hold a match, oldest first.
func (q Query) open() ([]*reader, error) {
	files, err := list(q.Dir)
	if err != nil {
		return nil, err
	}
	var exact, byPrefix []*reader
	begun := map[string]bool{} // the IDs that begin with the target
	for _, file := range files {
		if q.Target == "" {
			exact = append(exact, &reader{query: q, file: file})
			continue
		}
		origins, err := containersOf(file)
		if err != nil {
			return nil, err
		}
		var named, prefixed []audit.Origin
		for _, o := range origins {
			if q.Target == o.Container || q.Target == o.Name || o.Pod.Name != "" && q.Target == o.Pod.Namespace+"/"+o.Pod.Name {
				named = append(named, o)
			} else if strings.HasPrefix(o.Container, q.Target) {
				prefixed, begun[o.Container] = append(prefixed, o), true
			}
		}
		if len(named) > 0 {
			exact = append(exact, &reader{query: q, file: file, containers: idsOf(named)})
		} else if len(prefixed) > 0 {
			byPrefix = append(byPrefix, &reader{query: q, file: file, containers: idsOf(prefixed)})
		}
	}
	switch {
	case len(exact) > 0 || q.Target == "":
		return exact, nil
	case len(begun) == 0:
		return nil, fmt.Errorf("the audit log in %s has no container %q (hint: give an ID or its start, a name, or NAMESPACE/POD; old logs are removed to make room)", q.Dir, q.Target)
	case len(begun) > 1:
		ids := slices.Sorted(maps.Keys(begun))
		return nil, fmt.Errorf("%d containers begin with %q, such as %.20s and %.20s (hint: give more of the ID)", len(ids), q.Target, ids[0], ids[1])
	}
	return byPrefix, nil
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

// containersOf lists a log's containers. Only a pod's has to be read whole.
func containersOf(file audit.File) (origins []audit.Origin, err error) {
	log, err := os.Open(file.Path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { _ = log.Close() }()
	seen := map[string]bool{"": true}
	_, err = audit.Read(log, func(r audit.Record) bool {
		if !seen[r.Container] {
			seen[r.Container], origins = true, append(origins, r.Origin)
		}
		return len(origins) == 0 || r.Pod.Name != ""
	})
	return origins, unreadable(err)
}

// idsOf is nil, for all, if the sandbox's first container is among them.
func idsOf(origins []audit.Origin) (ids []string) {
	for _, o := range origins {
		if o.Container == o.Sandbox {
			return nil
		}
		ids = append(ids, o.Container)
	}
	return ids
}

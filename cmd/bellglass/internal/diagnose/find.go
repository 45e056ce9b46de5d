package diagnose

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/audit"
)

// shortIDLength is how much of an ID nerdctl prints.
const shortIDLength = 12

// isGenerated tells an ID that an engine made up from one that someone chose.
// Only the former has a name beside it, and only its start stands for it:
// task-1 is not short for task-12.
func isGenerated(id string) bool {
	return len(id) >= shortIDLength && strings.Trim(id, "0123456789abcdef") == ""
}

// finder gathers the logs that have a query's Target, newest first.
type finder struct {
	Query
	// latest ends the search at the first exact match.
	latest          bool
	exact, byPrefix []*reader
	// begun holds the IDs that begin with the target.
	begun map[string]bool
}

// find returns a reader for each log that may hold a match, oldest first. With
// latest, it may leave out all but the last.
func (q Query) find(latest bool) ([]*reader, error) {
	files, err := q.candidates()
	if err != nil || q.Target == "" {
		return q.readersOf(files), err
	}
	f := finder{Query: q, latest: latest, begun: map[string]bool{}}
	if err := f.search(files); err != nil {
		return nil, err
	}
	slices.Reverse(f.exact)
	slices.Reverse(f.byPrefix)
	switch ids := slices.Sorted(maps.Keys(f.begun)); {
	case len(f.exact) > 0:
		return f.exact, nil
	case len(ids) == 0:
		return nil, fmt.Errorf("the audit log in %s has no container %q (hint: give a whole name, an ID or its start, or NAMESPACE/POD; old logs are removed to make room)", q.Dir, q.Target)
	case len(ids) > 1:
		return nil, fmt.Errorf("%d containers begin with %q, such as %.20s and %.20s (hint: give more of the ID)", len(ids), q.Target, ids[0], ids[1])
	}
	return f.byPrefix, nil
}

// candidates are all the logs, unless the Target is an engine's ID that a file's name has.
func (q Query) candidates() ([]audit.File, error) {
	if isGenerated(q.Target) {
		files, err := audit.ListFrom(q.Dir, q.Target)
		if slices.ContainsFunc(files, func(file audit.File) bool { return isGenerated(file.Sandbox) }) {
			return files, unreadable(err)
		}
	}
	return list(q.Dir)
}

func (q Query) readersOf(files []audit.File) (readers []*reader) {
	for _, file := range files {
		readers = append(readers, &reader{query: q, file: file})
	}
	return readers
}

func (f *finder) begins(id string) bool { return isGenerated(id) && strings.HasPrefix(id, f.Target) }

// search opens no log where the files' names settle the matter.
func (f *finder) search(files []audit.File) error {
	isID := slices.ContainsFunc(files, func(file audit.File) bool {
		return file.Sandbox == f.Target || isGenerated(f.Target) && f.begins(file.Sandbox)
	})
	_, pod, namesPod := strings.Cut(f.Target, "/")
	sieve := audit.NewSieve(f.Target)
	if namesPod {
		sieve = audit.NewSieve(pod)
	}
	for _, file := range slices.Backward(files) {
		switch {
		case f.latest && len(f.exact) > 0:
			return nil
		case file.Sandbox == f.Target:
			f.exact = append(f.exact, &reader{query: f.Query, file: file})
		case isGenerated(f.Target) && f.begins(file.Sandbox):
			f.byPrefix, f.begun[file.Sandbox] = append(f.byPrefix, &reader{query: f.Query, file: file}), true
		case isID && (isGenerated(f.Target) || !isGenerated(file.Sandbox)):
		default:
			holds, ofPod, err := sieve.Head(file)
			if err == nil && ofPod && !holds && !isID && !namesPod {
				holds, err = sieve.Whole(file)
			}
			if err == nil && holds {
				err = f.lookInto(file)
			}
			if err := unreadable(err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *finder) lookInto(file audit.File) error {
	origins, err := containersOf(file)
	var named, prefixed []audit.Origin
	for _, o := range origins {
		if f.Target == o.Container || f.Target == o.Name || o.Pod.Name != "" && f.Target == o.Pod.Namespace+"/"+o.Pod.Name {
			named = append(named, o)
		} else if f.begins(o.Container) {
			prefixed, f.begun[o.Container] = append(prefixed, o), true
		}
	}
	if len(named) > 0 {
		f.exact = append(f.exact, &reader{query: f.Query, file: file, containers: idsOf(named)})
	} else if len(prefixed) > 0 {
		f.byPrefix = append(f.byPrefix, &reader{query: f.Query, file: file, containers: idsOf(prefixed)})
	}
	return err
}

// containersOf lists a log's containers. Only a pod's has to be read whole.
func containersOf(file audit.File) (origins []audit.Origin, err error) {
	log, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	seen := map[string]bool{"": true}
	_, err = audit.Read(log, func(r audit.Record) bool {
		if !seen[r.Container] {
			seen[r.Container], origins = true, append(origins, r.Origin)
		}
		return len(origins) == 0 || r.Pod.Name != ""
	})
	return origins, err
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

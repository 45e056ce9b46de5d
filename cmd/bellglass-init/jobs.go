package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// jobTable holds the jobs that still have a process, and the latest that have none.
type jobTable struct {
	// program is this one's path.
	program string

	starting sync.Mutex // held for a start, and guards lastID
	lastID   int

	mu   sync.Mutex // guards jobs
	jobs []*job
}

func (t *jobTable) all() []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.jobs)
}

func (t *jobTable) start(c command, isServer bool) (*job, error) {
	t.starting.Lock()
	defer t.starting.Unlock()
	jobs := t.all()
	if len(jobs) == inside.MaxJobs {
		oldest := slices.IndexFunc(jobs, func(j *job) bool { return j.isGone() && !j.isServer })
		if oldest < 0 {
			return nil, fmt.Errorf("the sandbox has %d jobs already; kill one", len(jobs))
		}
		jobs = slices.Delete(jobs, oldest, oldest+1)
	}
	j, err := startJob(t.program, c)
	if err != nil {
		return nil, err
	}
	t.lastID++
	j.update(func() { j.isServer, j.state.ID = isServer, strconv.Itoa(t.lastID) })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs = append(jobs, j)
	return j, nil
}

// find takes an empty ID for the server, or else for the newest job.
func (t *jobTable) find(id string) (*job, error) {
	jobs := t.all()
	i := slices.IndexFunc(jobs, func(j *job) bool { return id == "" && j.isServer || id == j.describe().Job.ID })
	switch {
	case i >= 0:
		return jobs[i], nil
	case id != "":
		return nil, errors.New("it has no such job")
	case len(jobs) == 0:
		return nil, errors.New("it has no server and no job")
	}
	return jobs[len(jobs)-1], nil
}

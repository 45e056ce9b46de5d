package main

import (
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// maxLog is how much of the end of its output a job keeps.
	maxLog = 1 << 20
	// linger is how long a job's end waits for output that a child may hold open.
	linger = 200 * time.Millisecond
)

// job is a background process and its log.
type job struct {
	// changed.L guards the rest.
	changed *sync.Cond
	// size counts all output, and tail holds its end.
	size   int64
	tail   []byte
	status *int
}

func newJob() *job { return &job{changed: sync.NewCond(&sync.Mutex{})} }

func startJob(r request) (*job, error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer func() { _ = nothing.Close() }()
	output, sink, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = sink.Close() }()
	// Package os would probe for pidfd calls, which the log would show as denied.
	pid, err := syscall.ForkExec(r.Path, r.Args, &syscall.ProcAttr{
		Dir: r.Dir, Env: r.Env, Files: []uintptr{nothing.Fd(), sink.Fd(), sink.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	j, drained := newJob(), make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(j, output) // j takes all
		_ = output.Close()
	}()
	go func() {
		status := reap(pid)
		select {
		case <-drained:
		case <-time.After(linger):
		}
		j.update(func() { j.status = &status })
	}()
	return j, nil
}

// reap returns a child's status as a shell would.
func reap(pid int) int {
	var status syscall.WaitStatus
	for err := error(syscall.EINTR); err == syscall.EINTR; {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (j *job) update(change func()) {
	j.changed.L.Lock()
	defer j.changed.L.Unlock()
	change()
	j.changed.Broadcast()
}

func (j *job) Write(p []byte) (int, error) {
	j.update(func() {
		j.size += int64(len(p))
		j.tail = append(j.tail, p...)
		j.tail = j.tail[max(0, len(j.tail)-maxLog):]
	})
	return len(p), nil
}

func (j *job) wait() int {
	j.changed.L.Lock()
	defer j.changed.L.Unlock()
	for j.status == nil {
		j.changed.Wait()
	}
	return *j.status
}

// sendLog sends what is kept and, if it follows, what comes until the job ends.
// A slow reader loses output, and never holds the job up.
func (j *job) sendLog(follow bool, send func(reply) error) error {
	for sent := int64(0); ; {
		j.changed.L.Lock()
		for follow && sent == j.size && j.status == nil {
			j.changed.Wait()
		}
		fresh := min(j.size-sent, int64(len(j.tail)))
		next := reply{Lost: j.size - sent - fresh, Output: slices.Clone(j.tail[len(j.tail)-int(fresh):]), Status: j.status}
		sent = j.size
		j.changed.L.Unlock()
		if err := send(next); err != nil || !follow || next.Status != nil {
			return err
		}
	}
}

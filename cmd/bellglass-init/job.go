package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	// linger is how long a job's end waits for output that a child may hold open.
	linger = 200 * time.Millisecond
	// maxShown bounds the bytes of its command that a job keeps for the list.
	maxShown     = 4 << 10
	statusKilled = 128 + int(syscall.SIGKILL)
)

// job is a background process and its log.
type job struct {
	isServer bool
	tender   int
	// gone closes once it has a status, and all that it started has ended too.
	gone chan struct{}

	// changed.L guards the rest.
	changed *sync.Cond
	state   inside.Job
	// size counts all output, and tail holds its end.
	size int64
	tail []byte
}

func newJob() *job { return &job{changed: sync.NewCond(&sync.Mutex{}), gone: make(chan struct{})} }

// startJob has program, which is this one, tend the command.
func startJob(program string, c command) (*job, error) {
	orders, feed, err1 := os.Pipe()
	reports, reporter, err2 := os.Pipe()
	output, sink, err3 := os.Pipe()
	j, err := newJob(), errors.Join(err1, err2, err3)
	if err == nil {
		j.tender, err = syscall.ForkExec(program, []string{program, verbTend}, &syscall.ProcAttr{
			Dir: "/", Env: []string{oneThread}, Files: []uintptr{orders.Fd(), reporter.Fd(), sink.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
		})
	}
	closeAll(orders, reporter, sink)
	if err != nil {
		closeAll(feed, reports, output)
		return nil, err
	}
	_ = json.NewEncoder(feed).Encode(c) // a failure shows as no report
	closeAll(feed)
	var started report
	words := json.NewDecoder(reports)
	if words.Decode(&started) != nil || started.PID == 0 {
		closeAll(reports, output)
		reap(j.tender)
		return nil, errors.New(cmp.Or(started.Error, "its parent could not start; the sandbox may be at its process limit"))
	}
	shown := c.Args
	if len(shown) > maxShown {
		shown = slices.Concat(shown[:maxShown], list("...\x00"))
	}
	j.state = inside.Job{PID: started.PID, Args: shown.items(), Started: time.Now()}
	go func() {
		defer close(j.gone)
		j.attend(started.PID, words, output)
		_, _ = io.Copy(io.Discard, reports) // unlike a wait, this takes no thread
		closeAll(reports)
		reap(j.tender)
	}()
	return j, nil
}

// attend returns when the job has its status. Its log grows while any child writes.
func (j *job) attend(pid int, words *json.Decoder, output *os.File) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(j, output) // j takes all
		closeAll(output)
	}()
	var ended report
	if words.Decode(&ended) != nil {
		// Its tender was killed. It must not run on with nobody to tell of its end.
		ended.Status, _ = statusKilled, syscall.Kill(-pid, syscall.SIGKILL)
	}
	select {
	case <-drained:
	case <-time.After(linger):
	}
	j.update(func() { j.state.Status = &ended.Status })
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // it may be nil
	}
}

func reap(pid int) {
	for err := error(syscall.EINTR); err == syscall.EINTR; {
		_, err = syscall.Wait4(pid, nil, 0, nil)
	}
}

func (j *job) isGone() bool {
	select {
	case <-j.gone:
		return true
	default:
		return false
	}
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
		j.tail = j.tail[max(0, len(j.tail)-inside.MaxLog):]
	})
	return len(p), nil
}

func (j *job) describe() inside.Reply {
	j.changed.L.Lock()
	defer j.changed.L.Unlock()
	return inside.Reply{Job: j.state}
}

func (j *job) wait() {
	j.changed.L.Lock()
	defer j.changed.L.Unlock()
	for j.state.Status == nil {
		j.changed.Wait()
	}
}

// sendLog sends what is kept and, if it follows, what comes until the job ends.
// A slow reader loses output, and never holds the job up.
func (j *job) sendLog(follow bool, send func(inside.Reply) error) error {
	for sent := int64(0); ; {
		j.changed.L.Lock()
		for follow && sent == j.size && j.state.Status == nil {
			j.changed.Wait()
		}
		fresh := min(j.size-sent, int64(len(j.tail)))
		next := inside.Reply{
			Job: inside.Job{ID: j.state.ID, Status: j.state.Status}, Lost: j.size - sent - fresh, Output: slices.Clone(j.tail[len(j.tail)-int(fresh):]),
		}
		sent = j.size
		j.changed.L.Unlock()
		if err := send(next); err != nil || !follow || next.Job.Status != nil {
			return err
		}
	}
}

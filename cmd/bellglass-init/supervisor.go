package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

// request starts a job if it has a Path, and else asks for the log of one.
type request struct {
	Path, Dir string
	Args, Env []string

	Job    string
	Follow bool
}

// reply is one of the answers to a request.
type reply struct {
	Error, Job string
	// Lost counts the bytes before Output that are no longer kept.
	Lost   int64
	Output []byte
	// Status is set once the job has ended.
	Status *int
}

const (
	// maxRequest allows for JSON's longest escape of each byte of the longest command.
	maxRequest   = 16 << 20
	spareThreads = 4
)

type supervisor struct {
	mu   sync.Mutex // guards jobs
	jobs map[string]*job
}

func supervise() error {
	// Caught and dropped, since jobs would inherit signals that are ignored.
	signal.Notify(make(chan os.Signal, 1))
	syscall.CloseOnExec(listenerFD)
	syscall.CloseOnExec(firstPeerFD)
	reserveThreads()
	s := &supervisor{jobs: map[string]*job{}}
	go s.admit(firstPeerFD)
	for {
		if peer, _, err := syscall.Accept4(listenerFD, syscall.SOCK_CLOEXEC); err == nil {
			go s.admit(peer)
		} else if !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// reserveThreads leaves the runtime some idle ones: it crashes if it needs
// another while the sandbox is at its process limit.
func reserveThreads() {
	var locked sync.WaitGroup
	locked.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// admit serves only our own user, since an engine may run an exec as another.
func (s *supervisor) admit(fd int) {
	owner, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	err = errors.Join(err, syscall.SetNonblock(fd, true))
	peer := os.NewFile(uintptr(fd), "peer")
	defer func() { _ = peer.Close() }()
	if err == nil && int(owner.Uid) == os.Getuid() {
		s.serve(peer)
	}
}

func (s *supervisor) serve(peer io.ReadWriter) {
	var r request
	replies := json.NewEncoder(peer)
	err := json.NewDecoder(io.LimitReader(peer, maxRequest)).Decode(&r)
	if err == nil {
		err = s.answer(r, func(each reply) error { return replies.Encode(each) })
	}
	if err != nil {
		_ = replies.Encode(reply{Error: err.Error()}) // unless the peer has left
	}
}

func (s *supervisor) answer(r request, send func(reply) error) error {
	if r.Path == "" {
		s.mu.Lock()
		j := s.jobs[r.Job]
		s.mu.Unlock()
		if j == nil {
			return errors.New("it has no such background process")
		}
		return j.sendLog(r.Follow, send)
	}
	j, err := startJob(r)
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", r.Path, err)
	}
	s.mu.Lock()
	id := strconv.Itoa(len(s.jobs) + 1)
	s.jobs[id] = j
	s.mu.Unlock()
	if err := send(reply{Job: id}); err != nil {
		return err
	}
	return send(reply{Status: new(j.wait())})
}

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	// maxRequest is well above the longest command, as JSON.
	maxRequest   = 16 << 20
	spareThreads = 4
	// idsEach parts the IDs of one supervisor's jobs from those of the next.
	idsEach = 100_000
)

type supervisor struct {
	jobs  jobTable
	shell keptShell

	sessions sessionTable
}

// supervise is told how many supervisors have died before it.
func supervise(count string) error {
	earlier, err := strconv.Atoi(count)
	if err != nil {
		return errUsage
	}
	// Caught and dropped, since jobs would inherit signals that are ignored.
	signal.Notify(make(chan os.Signal, 1))
	syscall.CloseOnExec(listenerFD)
	syscall.CloseOnExec(firstPeerFD)
	reserveThreads()
	s := &supervisor{jobs: jobTable{program: inside.Init, lastID: earlier * idsEach}, shell: keptShell{lost: earlier > 0}}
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
	if err == nil && isSessionVerb(r.Verb) {
		s.sessions.serve(r, peer)
		return
	} else if err == nil {
		err = s.answer(r, func(each reply) error { return replies.Encode(each) })
	}
	last := reply{Done: true}
	if err != nil {
		last.Error = err.Error()
	}
	_ = replies.Encode(last) // unless the peer has left
}

func (s *supervisor) answer(r request, send func(reply) error) error {
	tell := func(each inside.Reply) error { return send(reply{Reply: each}) }
	switch r.Verb {
	case inside.Spawn, inside.Serve:
		j, err := s.jobs.start(r.Command, r.Verb == inside.Serve)
		if err == nil {
			err = tell(j.describe())
		}
		if err == nil && j.isServer {
			j.wait()
		}
		return err
	case inside.Jobs:
		for _, j := range s.jobs.all() {
			if err := tell(j.describe()); err != nil {
				return err
			}
		}
		return nil
	case inside.Logs, inside.Follow:
		j, err := s.jobs.find(r.Job)
		if err != nil {
			return err
		}
		return j.sendLog(r.Verb == inside.Follow, tell)
	case inside.Kill:
		j, err := s.jobs.find(r.Job)
		signal, badNumber := strconv.Atoi(r.Signal)
		if err = cmp.Or(err, badNumber); err == nil {
			err = j.kill(syscall.Signal(signal))
		}
		if err != nil {
			return err
		}
		return tell(j.describe())
	case inside.Shell:
		state, err := s.shell.recall()
		if err != nil {
			return err
		}
		return send(reply{Shell: state})
	case verbRemember:
		return s.shell.merge(r.Changes)
	}
	return errUsage
}

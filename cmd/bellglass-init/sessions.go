package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// sessionTable holds the sessions whose command runs. They are the supervisor's
// children, so they outlast the execs that attend to them, and a checkpoint.
type sessionTable struct {
	mu      sync.Mutex // guards running, and is held for a start
	running []*session
}

func isSessionVerb(verb string) bool {
	return verb == inside.Open || verb == inside.Attach || verb == inside.Steer
}

func (t *sessionTable) serve(r request, peer io.ReadWriter) {
	out := &inside.Sender{To: peer}
	if r.Verb == inside.Steer {
		t.steer(&inside.Receiver{From: bufio.NewReader(peer)}, out)
		return
	}
	var s *session
	var err error
	if pid, _ := strconv.Atoi(r.Job); r.Verb == inside.Attach {
		s, err = t.find(pid)
	} else {
		s, err = t.start(r.Command)
	}
	if err != nil {
		_ = out.Conclude(err) // unless the peer has left
		return
	}
	_ = inside.Tell(out, s.shown) // a peer that has left is dropped below
	s.join(out)
	if r.Verb == inside.Open {
		go s.attend(func() { t.forget(s) }) // only now, so that no output is missed
	}
	left := make(chan struct{})
	go func() {
		_, _ = peer.Read(make([]byte, 1)) // it sends nothing
		close(left)
	}()
	select {
	case <-left:
		s.leave(out)
	case <-s.finished:
		if inside.Tell(out, s.exit) == nil {
			_ = out.Conclude(nil)
		}
	}
}

func (t *sessionTable) start(c command) (*session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.running) == inside.MaxSessions {
		return nil, inside.Failure{Text: fmt.Sprintf("the sandbox runs %d commands already", len(t.running)), Errno: syscall.EAGAIN}
	}
	s, err := startSession(c)
	if err == nil {
		t.running = append(t.running, s)
	}
	return s, err
}

func (t *sessionTable) forget(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(other *session) bool { return other == s })
}

func (t *sessionTable) all() []*session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.running)
}

func (t *sessionTable) find(pid int) (*session, error) {
	for _, s := range t.all() {
		if s.shown.PID == pid {
			return s, nil
		}
	}
	return nil, inside.Failure{Text: fmt.Sprintf("no command runs with the PID %d", pid), Errno: syscall.ESRCH}
}

// steer speaks first, so that no order is read along with the request.
func (t *sessionTable) steer(in *inside.Receiver, out *inside.Sender) {
	for outcome := error(nil); out.Conclude(outcome) == nil; {
		order, err := inside.Hear[inside.Order](in)
		if err != nil {
			return
		}
		outcome = t.obey(order, out)
	}
}

func (t *sessionTable) obey(order inside.Order, out *inside.Sender) error {
	if order.List {
		for _, s := range t.all() {
			if err := inside.Tell(out, s.shown); err != nil {
				return err
			}
		}
		return nil
	}
	switch s, err := t.find(order.PID); {
	case err != nil:
		return err
	case order.Signal != 0:
		return s.signal(order.Signal)
	case order.Resize != nil:
		return s.resize(*order.Resize)
	case order.EndInput:
		return s.endInput()
	default:
		return s.queueInput(order.Input)
	}
}

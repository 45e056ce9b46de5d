package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	// pipeSize is what a pipe holds unless it is enlarged.
	pipeSize = 64 << 10
	// lingerBytes is the most that a pipe can hold.
	lingerBytes = 1 << 20
	// queuedInputs bounds the pieces of input that wait for a command to read.
	queuedInputs = 4
	// maxListed bounds the bytes of its arguments, and of its variables, that a session keeps for the list.
	maxListed = 16 << 10
)

// session is a command with its streams.
type session struct {
	shown   inside.Session
	timeout time.Duration
	// input is nil without one. A terminal is both it and the one output.
	input   *os.File
	outputs map[inside.Kind]*os.File

	// exit is set when exited closes, and finished closes after the last output.
	exit             inside.Exit
	exited, finished chan struct{}

	sending sync.Mutex // held for a write to the peers
	mu      sync.Mutex // guards the rest
	peers   []*inside.Sender
	// queue is nil once the input has ended.
	queue chan []byte
}

func startSession(c command) (*session, error) {
	env := newVariables(c.Env.items())
	var call inside.SessionCall
	if json.Unmarshal([]byte(strings.TrimPrefix(env[inside.EnvSession], inside.EnvSession+"=")), &call) != nil {
		return nil, errUsage
	}
	delete(env, inside.EnvSession)
	env[inside.EnvPath] = inside.EnvPath + "=" + strings.TrimPrefix(env["PATH"], "PATH=")
	var own []string
	for _, name := range call.Names {
		if entry, isSet := env[name]; isSet {
			own = append(own, entry)
		}
	}
	s := &session{
		shown:   inside.Session{Tag: call.Tag, Dir: string(c.Dir), Args: shorten(c.Args.items()), Env: shorten(own), Terminal: call.Terminal != nil},
		timeout: call.Timeout, exited: make(chan struct{}), finished: make(chan struct{}),
	}
	theirs, err := s.openStreams(call)
	defer closeAll(theirs[:]...)
	if err == nil {
		s.shown.PID, err = syscall.ForkExec(string(c.Path), c.Args.items(), &syscall.ProcAttr{
			Dir: string(c.Dir), Env: env.list().items(), Files: []uintptr{theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd()},
			Sys: &syscall.SysProcAttr{Setsid: true, Setctty: call.Terminal != nil},
		})
	}
	if err != nil {
		closeAll(s.input, s.outputs[inside.Data], s.outputs[inside.Errors])
		return nil, fmt.Errorf("cannot run %s: %w", c.Path, err)
	}
	// As for a job, one that forks without end leaves room for the exec that kills it.
	var limit unix.Rlimit
	if unix.Getrlimit(processLimit, &limit) == nil && limit.Cur > 4*spareProcesses {
		_ = unix.Prlimit(s.shown.PID, processLimit, &unix.Rlimit{Cur: limit.Cur - spareProcesses, Max: limit.Max}, nil) // it may have ended
	}
	if s.input != nil {
		s.queue = make(chan []byte, queuedInputs)
		go s.feed(s.queue)
	}
	return s, nil
}

func shorten(items []string) []string {
	all := newList(items)
	if len(all) > maxListed {
		all = append(all[:maxListed], "...\x00"...)
	}
	return all.items()
}

// openStreams returns the command's ends.
func (s *session) openStreams(call inside.SessionCall) (theirs [3]*os.File, err error) {
	if call.Terminal != nil {
		s.input, theirs[0], err = openTerminal(*call.Terminal)
		s.outputs = map[inside.Kind]*os.File{inside.Data: s.input}
		return [3]*os.File{theirs[0], theirs[0], theirs[0]}, err
	}
	var errs [3]error
	if call.Input {
		theirs[0], s.input, errs[0] = os.Pipe()
	} else {
		theirs[0], errs[0] = os.Open(os.DevNull)
	}
	s.outputs = map[inside.Kind]*os.File{}
	s.outputs[inside.Data], theirs[1], errs[1] = os.Pipe()
	s.outputs[inside.Errors], theirs[2], errs[2] = os.Pipe()
	return theirs, errors.Join(errs[:]...)
}

// attend passes on the output, and calls forget once the command has ended.
func (s *session) attend(forget func()) {
	var passing sync.WaitGroup
	for kind, output := range s.outputs {
		passing.Add(1)
		go func() {
			s.pass(kind, output)
			passing.Done()
			// What the command has left behind must not die of a broken pipe.
			if <-s.finished; !s.shown.Terminal {
				_ = output.SetReadDeadline(time.Time{})
				_, _ = io.Copy(io.Discard, struct{ io.Reader }{output})
			}
			closeAll(output)
		}()
	}
	s.exit = s.wait()
	forget()
	close(s.exited)
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Now().Add(linger / 4)) // it may be closed
	}
	s.closeQueue()
	passing.Wait()
	close(s.finished)
}

// wait takes no thread, since each counts against the sandbox's process limit.
func (s *session) wait() inside.Exit {
	var timedOut atomic.Bool
	if s.timeout > 0 {
		defer time.AfterFunc(s.timeout, func() {
			timedOut.Store(true)
			_ = s.signal(syscall.SIGKILL) // it may have ended
		}).Stop()
	}
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGCHLD)
	defer signal.Stop(changed)
	for ; ; <-changed {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(s.shown.PID, &status, syscall.WNOHANG, nil); {
		case pid > 0 && status.Signaled():
			return inside.Exit{Status: 128 + int(status.Signal()), Signal: status.Signal(), TimedOut: timedOut.Load()}
		case pid > 0:
			return inside.Exit{Status: status.ExitStatus()}
		}
	}
}

// pass returns at the stream's end. A child may hold that off, so after the command's
// end it waits for linger in all. The time that a slow peer takes does not count.
func (s *session) pass(kind inside.Kind, output *os.File) {
	buffer := make([]byte, pipeSize)
	for patience, late := linger, 0; patience > 0 && late <= lingerBytes; {
		began, lingering := time.Now(), false
		select {
		case <-s.exited:
			lingering, _ = true, output.SetReadDeadline(began.Add(linger/4))
		default:
		}
		n, err := output.Read(buffer)
		if lingering {
			// A step that took longer shows a stalled machine, and a full read that more was waiting.
			if late += n; n < len(buffer) {
				patience -= min(time.Since(began), linger/4)
			}
		}
		if n > 0 {
			s.broadcast(kind, buffer[:n])
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}

// broadcast holds the command up while a peer is slow. With no peer, output is dropped.
func (s *session) broadcast(kind inside.Kind, output []byte) {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.mu.Lock()
	peers := slices.Clone(s.peers)
	s.mu.Unlock()
	for _, peer := range peers {
		_ = peer.Send(kind, output) // one that has left is about to be dropped
	}
}

func (s *session) join(peer *inside.Sender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = append(s.peers, peer)
}

func (s *session) leave(peer *inside.Sender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = slices.DeleteFunc(s.peers, func(other *inside.Sender) bool { return other == peer })
}

// signal goes to the command's group. SIGKILL also goes to the groups of its
// descendants, and returns when the command has ended, or takes long to.
func (s *session) signal(signal syscall.Signal) error {
	groups := []int{s.shown.PID}
	if signal == syscall.SIGKILL {
		below, _ := groupsBelow(s.shown.PID) // its own group is the least that must end
		groups = append(groups, below...)
	}
	for _, group := range groups {
		if err := syscall.Kill(-group, signal); err != nil && err != syscall.ESRCH {
			return os.NewSyscallError("kill", err)
		}
	}
	if signal == syscall.SIGKILL {
		select {
		case <-s.exited:
		case <-time.After(killTimeout):
			return errors.New("it does not die")
		}
	}
	return nil
}

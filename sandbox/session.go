package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

const maxTag = 256

// TerminalSize counts characters.
type TerminalSize struct{ Columns, Rows uint16 }

// SessionOptions add to a [Command] for [Client.StartSession].
type SessionOptions struct {
	// Tag is a name of the caller's choice, of up to 256 bytes.
	Tag string
	// Input keeps the command's input open for [Sessions.Send].
	Input bool
	// Terminal, if not nil, gives it one, which takes input and has all the output.
	Terminal *TerminalSize
}

// SessionInfo describes a running session. These facts come from inside the
// sandbox, where the workload can forge them.
type SessionInfo struct {
	// PID is the one inside the sandbox, and names the session.
	PID      int
	Tag, Dir string
	// Args, and the variables that the Command set, are cut after 16 KiB.
	Args, Env []string
	Terminal  bool
}

// SessionExit is how a session ended.
type SessionExit struct {
	// Status is the command's, or 128 plus the Signal that ended it.
	Status   int
	Signal   syscall.Signal
	TimedOut bool
}

// Session is an attachment to a command that the sandbox holds, with its streams.
// Unlike a [Process], the command outlives its caller, and is among the processes
// that a snapshot keeps. Output is dropped while nothing is attached, and
// an attachment that is not read holds the command up.
type Session struct {
	SessionInfo
	link   *link
	isDone atomic.Bool
}

// StartSession starts a command in a sandbox from [Client.Start], attached from its
// first output on. It uses the Command's Args, Env, Dir, Timeout and Trace. ctx ends only the
// attachment, which the caller must close. A program that is not there gives
// [fs.ErrNotExist], but /bin/sh stands in for /bin/bash.
//
// A sandbox runs up to 64 sessions, and one more gives [syscall.EAGAIN].
func (c *Client) StartSession(ctx context.Context, id string, cmd Command, options SessionOptions) (*Session, error) {
	switch err := cmd.checkExec(); {
	case err != nil:
		return nil, err
	case cmd.Stdin != nil || cmd.Stdout != nil || cmd.Stderr != nil || cmd.Terminal || cmd.Shell:
		return nil, fault.Refusef("use SessionOptions and Session.Copy", "a session takes no streams, Terminal or Shell from its Command")
	case len(options.Tag) > maxTag:
		return nil, fault.Refusef("use a shorter one", "the tag is longer than %d bytes", maxTag)
	}
	call := inside.SessionCall{Tag: options.Tag, Input: options.Input, Terminal: (*inside.Size)(options.Terminal), Timeout: cmd.Timeout}
	for _, entry := range cmd.Env {
		name, _, _ := strings.Cut(entry, "=")
		call.Names = append(call.Names, name)
	}
	text, _ := json.Marshal(call) // its types cannot fail
	cmd.Env, cmd.Timeout = append(slices.Clone(cmd.Env), inside.EnvSession+"="+string(text)), 0
	return c.attach(ctx, id, "cannot start the command", cmd.through(inside.Open))
}

// AttachSession attaches to a session, from its next output on. One that has ended gives [syscall.ESRCH].
func (c *Client) AttachSession(ctx context.Context, id string, pid int) (*Session, error) {
	return c.attach(ctx, id, "cannot attach to the command", Command{Args: []string{inside.Init, inside.Attach, strconv.Itoa(pid)}})
}

func (c *Client) attach(ctx context.Context, id, failure string, cmd Command) (*Session, error) {
	l, err := c.openLink(ctx, id, failure, cmd, false)
	if err != nil {
		return nil, err
	}
	info, err := hearDue[inside.Session](l)
	if err != nil {
		return nil, l.finish(err)
	}
	l.failure = "lost the command's output"
	return &Session{SessionInfo: SessionInfo(info), link: l}, nil
}

// Copy passes on the output until the command ends, or a writer fails. It is called once.
func (s *Session) Copy(stdout, stderr io.Writer) (SessionExit, error) {
	for {
		var exit inside.Exit
		switch kind, content, err := s.link.in.Next(); {
		case kind == inside.Data || kind == inside.Errors:
			to := stdout
			if kind == inside.Errors {
				to = stderr
			}
			if _, err := to.Write(content); err != nil {
				return SessionExit{}, err
			}
		case kind == inside.Message && json.Unmarshal(content, &exit) == nil:
			s.isDone.Store(true)
			s.link.unbind()
			return SessionExit(exit), nil
		default:
			return SessionExit{}, s.link.explain(cmp.Or(err, inside.ErrMalformed))
		}
	}
}

// Close ends the attachment, and a call of Copy. A command that has not ended runs on.
func (s *Session) Close() { s.link.close(s.isDone.Load()) }

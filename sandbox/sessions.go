package sandbox

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	// steeringLinger is how long an exec is kept for the next call.
	steeringLinger = 5 * time.Second
	maxInputPause  = 100 * time.Millisecond
)

// Sessions lists and steers the sessions of one sandbox. Calls that follow
// each other share an exec, so a keystroke does not cost one. It is safe for
// concurrent use. A session that has ended gives [syscall.ESRCH].
type Sessions struct {
	client *Client
	id     string

	// turn is held for a call, and guards the rest. It serves callers in their order.
	turn chan struct{}
	link *link
	idle *time.Timer
}

// Sessions does nothing until it is used. The caller should close it.
func (c *Client) Sessions(id string) *Sessions {
	return &Sessions{client: c, id: id, turn: make(chan struct{}, 1)}
}

// List returns the sessions that run, oldest first.
func (s *Sessions) List(ctx context.Context) ([]SessionInfo, error) {
	return s.ask(ctx, "cannot list the commands", inside.Order{List: true})
}

// Send adds to a session's input, and waits while the command is behind with reading.
func (s *Sessions) Send(ctx context.Context, pid int, input []byte) error {
	for pause := time.Millisecond; ; {
		piece := input[:min(len(input), inside.MaxInput)]
		_, err := s.ask(ctx, "cannot send the input", inside.Order{PID: pid, Input: piece})
		if errors.Is(err, syscall.EBUSY) {
			time.Sleep(pause)
			pause = min(2*pause, maxInputPause)
		} else if input, pause = input[len(piece):], time.Millisecond; err != nil || len(input) == 0 {
			return err
		}
	}
}

// CloseInput ends a session's input, after what was sent. A terminal's cannot be closed.
func (s *Sessions) CloseInput(ctx context.Context, pid int) error {
	_, err := s.ask(ctx, "cannot close the input", inside.Order{PID: pid, EndInput: true})
	return err
}

// Resize sets the size of a session's terminal.
func (s *Sessions) Resize(ctx context.Context, pid int, size TerminalSize) error {
	_, err := s.ask(ctx, "cannot resize the terminal", inside.Order{PID: pid, Resize: (*inside.Size)(&size)})
	return err
}

// Signal signals a session's process group. SIGKILL also goes to its other
// descendants, and waits for the command's end.
func (s *Sessions) Signal(ctx context.Context, pid int, signal syscall.Signal) error {
	if signal < 1 || signal > maxSignal {
		return fault.Refusef("use one from 1 to 64", "%d is not a signal", signal)
	}
	_, err := s.ask(ctx, "cannot signal the command", inside.Order{PID: pid, Signal: signal})
	return err
}

// Close ends the exec that calls share. The sessions run on.
func (s *Sessions) Close() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.drop()
}

func (s *Sessions) drop() {
	if s.link != nil {
		s.idle.Stop()
		s.link.close(false)
		s.link = nil
	}
}

func (s *Sessions) ask(ctx context.Context, failure string, order inside.Order) (listed []SessionInfo, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.link != nil && s.link.hasEnded() {
		s.drop()
	}
	isNew := s.link == nil
	if isNew {
		if s.link, err = s.client.openLink(context.WithoutCancel(ctx), s.id, failure, Command{Args: []string{inside.Init, inside.Steer}}, true); err != nil {
			return nil, err
		}
		s.idle = time.AfterFunc(steeringLinger, s.Close)
	}
	l := s.link
	s.idle.Stop()
	l.ctx, l.failure = ctx, failure
	keep := context.AfterFunc(ctx, func() { l.cut(false) })
	listed, err = exchange(l, order, isNew)
	_, declined := errors.AsType[inside.Failure](err)
	if err != nil {
		err = l.explain(err)
	}
	if keep() && (err == nil || declined) {
		s.idle.Reset(steeringLinger)
	} else {
		l.kill()
		s.drop()
	}
	return listed, err
}

func (l *link) hasEnded() bool {
	select {
	case <-l.process.done:
		return true
	default:
		return false
	}
}

func exchange(l *link, order inside.Order, isNew bool) (listed []SessionInfo, err error) {
	if isNew {
		if err := l.hearDone(); err != io.EOF {
			return nil, err
		}
	}
	_ = inside.Tell(l.out, order) // the reading tells why it failed
	for {
		switch info, err := inside.Hear[inside.Session](l.in); {
		case err == io.EOF:
			return listed, nil
		case err != nil:
			return nil, err
		case len(listed) == inside.MaxSessions:
			return nil, inside.ErrMalformed
		default:
			listed = append(listed, SessionInfo(info))
		}
	}
}

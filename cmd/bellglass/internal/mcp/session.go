package mcp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/sandbox"
)

// never is the idle timeout of a sandbox that goes with its client anyway.
const never = 365 * 24 * time.Hour

// A session gives a client one sandbox at a time.
type session struct {
	client *sandbox.Client
	log    io.Writer
	alive  context.Context
	stop   context.CancelFunc
	// writing keeps an edit from undoing one that came with it.
	writing chan struct{}

	mu     sync.Mutex // guards latest
	latest *box
}

// A box is one of a session's sandboxes, from the request for it.
type box struct {
	// The next four are set when ready closes. With an err, id and remove may be those of an earlier one.
	ready   chan struct{}
	options sandbox.Options
	id      string
	remove  func() error
	err     error
	// hasVariables is set once Python has run in it, until a model is told of their loss.
	hasVariables atomic.Bool
}

// openSession starts the first sandbox, and does not wait for it: its image may have to be pulled.
func openSession(ctx context.Context, client *sandbox.Client, options sandbox.Options, log io.Writer) *session {
	if options.OnIdle != sandbox.IdleSuspends {
		options.IdleTimeout = cmp.Or(options.IdleTimeout, never)
	}
	s := &session{client: client, log: log, writing: make(chan struct{}, 1)}
	s.alive, s.stop = context.WithCancel(ctx)
	s.latest = &box{ready: make(chan struct{}), options: options, remove: func() error { return nil }}
	close(s.latest.ready)
	s.replace(s.latest)
	return s
}

// replace starts a sandbox in place of old, unless another call has, and returns the newest.
func (s *session) replace(old *box) *box {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != old || s.alive.Err() != nil {
		return s.latest
	}
	b := &box{ready: make(chan struct{}), options: old.options, id: old.id, remove: old.remove}
	s.latest = b
	go func() {
		defer close(b.ready)
		if b.err = s.succeed(b); b.err == nil {
			s.say("the sandbox %s runs", b.id)
		} else if s.alive.Err() == nil {
			s.say("%s", b.err)
		}
	}()
	return b
}

// succeed keeps a model from undoing the person's 'bellglass allow' by ending its sandbox.
func (s *session) succeed(b *box) error {
	if b.id == "" {
		return s.start(b)
	}
	started := false
	known, err := s.client.CarryHosts(s.alive, b.id, func() error {
		s.drop(b)
		err := s.start(b)
		started = err == nil
		return err
	})
	if err != nil && started {
		s.drop(b)
	} else if err == nil && !known {
		s.say("the new sandbox reaches no host until 'bellglass allow' opens one, since the last one's hosts are not known")
	}
	return err
}

func (s *session) start(b *box) error {
	id, remove, err := s.client.StartTied(s.alive, b.options)
	if err == nil {
		b.id, b.remove = id, remove
		// Only the person may drop a review's changes, so every later sandbox goes on with them.
		b.options.Name, b.options.Resume = id, b.options.Review
	}
	return err
}

func (s *session) drop(b *box) {
	if err := b.remove(); err != nil {
		s.say("%s", err)
	}
	b.remove = func() error { return nil }
}

func (s *session) newest() *box {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// current returns a sandbox that has started. A start that had failed before this call is tried again.
func (s *session) current(ctx context.Context) (*box, error) {
	b := s.newest()
	select {
	case <-b.ready:
		if b.err != nil {
			b = s.replace(b)
		}
	default:
	}
	return b.await(ctx)
}

func (b *box) await(ctx context.Context) (*box, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-b.ready:
	}
	if b.err != nil {
		return nil, fmt.Errorf("the sandbox did not start, which only the user can mend: %w", b.err)
	}
	return b, nil
}

const whatIsGone = "Its processes, its variables and its files are gone, except for those in the user's folders."

// noticeEnd follows a failure. If the sandbox has ended, it says so and starts another.
func (s *session) noticeEnd(ctx context.Context, b *box, a *answer) {
	all, err := s.client.List(ctx)
	cause := "it was removed"
	if i := slices.IndexFunc(all, func(info sandbox.Info) bool { return info.ID == b.id }); i >= 0 && s.newest() == b {
		if all[i].State != sandbox.StateEnded {
			return
		}
		cause = cmp.Or(all[i].Detail, cause)
	}
	if err == nil {
		s.replace(b)
		a.note("the sandbox has ended: %s. %s The next call gets a new one", cause, whatIsGone)
	}
}

func (s *session) close() error {
	s.stop()
	b := s.newest()
	<-b.ready
	err := b.remove()
	if name := b.options.Name; b.options.Review && s.client.HasReview(name) {
		s.say("the changes are kept for review: see 'bellglass diff %s'", name)
	}
	return err
}

func (s *session) say(format string, args ...any) {
	_, _ = fmt.Fprintln(s.log, "bellglass:", safetext.Line(fmt.Sprintf(format, args...))) // the client need not read it
}

var resetTool = &mcp.Tool{
	Name:        "reset",
	Description: "Replace the sandbox with a new one. That ends all processes, and drops Python's variables and all files but those in the user's folders.",
	Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
}

func reset(ctx context.Context, c *call, _ struct{}) (err error) {
	if c.box, err = c.replace(c.box).await(ctx); err == nil {
		c.client.Note(ctx, c.box.id, resetTool.Name)
		c.write("The sandbox is new. " + whatIsGone)
	}
	return err
}

package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// capture passes a command's output to the caller's writers, and keeps the
// streams that have none.
type capture struct {
	cmd Command

	writing sync.Mutex // held for a write to the caller's writers, which may be one

	mu                   sync.Mutex // guards the rest
	both, stdout, stderr ends
}

func newCapture(cmd Command) *capture {
	limit := ends{limit: cmp.Or(cmd.MaxOutput, defaultMaxOutput)}
	return &capture{cmd: cmd, both: limit, stdout: limit, stderr: limit}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (c *capture) stdio() task.Stdio {
	return task.Stdio{Stdin: c.cmd.Stdin, Stdout: c.writer(c.cmd.Stdout, &c.stdout), Stderr: c.writer(c.cmd.Stderr, &c.stderr), Terminal: c.cmd.terminalSize()}
}

func (c *capture) writer(given io.Writer, kept *ends) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if given != nil {
			c.writing.Lock()
			defer c.writing.Unlock()
			return given.Write(p)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		kept.add(p)
		c.both.add(p)
		return len(p), nil
	})
}

// announce tells a caller who streams why the command ended, or did not run.
func (c *capture) announce(notice string) {
	to := c.cmd.Stderr
	if to == nil && c.cmd.Terminal {
		to = c.cmd.Stdout
	}
	if to != nil {
		_, _ = io.WriteString(to, notice) // the Result says it too
	}
}

// markDropped ends the error output with a line on what will never arrive.
func (c *capture) markDropped() {
	const mark = "[bellglass: a background process still holds the output, and the rest of it is left out]\n"
	stdio := c.stdio()
	if c.cmd.Terminal {
		stdio.Stderr = stdio.Stdout
	}
	_, _ = io.WriteString(stdio.Stderr, mark) // a writer that fails has no more to miss
}

func (c *capture) fill(r *Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Stdout, r.Stderr = c.stdout.String(), c.stderr.String()
	if c.stdout.size == 0 || c.stderr.size == 0 {
		r.Output = r.Stdout + r.Stderr // which copies nothing
	} else {
		r.Output = c.both.String()
	}
	r.Truncated = c.both.size > int64(c.both.limit)
}

// ends keeps the start and the end of a stream: a failure is told last.
type ends struct {
	limit int
	// size counts all that was added. head holds its first half-limit of bytes. tail
	// is a ring for the rest of the limit, whose oldest byte is at next once it is full.
	size       int64
	head, tail []byte
	next       int
}

func (e *ends) add(p []byte) {
	e.size += int64(len(p))
	e.head, p = fillUp(e.head, p, e.limit/2)
	e.tail, p = fillUp(e.tail, p, e.limit-e.limit/2)
	for len(p) > 0 {
		n := copy(e.tail[e.next:], p)
		e.next, p = (e.next+n)%len(e.tail), p[n:]
	}
}

// fillUp moves the start of p to kept, until that holds limit bytes.
func fillUp(kept, p []byte, limit int) (_, rest []byte) {
	n := min(len(p), limit-len(kept))
	if need := len(kept) + n; need > cap(kept) {
		kept = append(make([]byte, 0, min(limit, 4*need)), kept...) // append's own small steps leave much garbage
	}
	return append(kept, p[:n]...), p[n:]
}

func (e *ends) String() string {
	if e.size <= int64(e.limit) {
		return join(e.head, e.tail)
	}
	// Turn the ring in place, so that its oldest byte comes first.
	slices.Reverse(e.tail[:e.next])
	slices.Reverse(e.tail[e.next:])
	slices.Reverse(e.tail)
	e.next = 0
	// Cut between characters.
	head, tail := wholeCharacters(e.head), e.tail
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return join(head, fmt.Appendf(nil, "\n[bellglass: %d bytes left out]\n", e.size-int64(len(head)+len(tail))), tail)
}

// join copies each byte once.
func join(parts ...[]byte) string {
	var text strings.Builder
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	text.Grow(size)
	for _, part := range parts {
		text.Write(part)
	}
	return text.String()
}

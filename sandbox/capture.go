package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/engine"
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

func (c *capture) stdio() engine.Stdio {
	stdio := engine.Stdio{Stdin: c.cmd.Stdin, Stdout: c.writer(c.cmd.Stdout, &c.stdout), Stderr: c.writer(c.cmd.Stderr, &c.stderr), Terminal: c.cmd.Terminal}
	if c.cmd.Terminal && c.cmd.Stdout != nil {
		stdio.Stdout = c.cmd.Stdout // the only stream, and the engine asks it for its size
	}
	return stdio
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

// announce tells a caller who streams why the command did not run.
func (c *capture) announce(notice string) {
	if c.cmd.Stderr != nil {
		_, _ = io.WriteString(c.cmd.Stderr, notice) // the Result says it too
	}
}

// retract takes the shim's closing line out of what was kept.
func (c *capture) retract(notice string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := &c.stderr
	if c.cmd.Terminal {
		last = &c.stdout
	}
	if last.remove(notice) {
		c.both.remove(notice)
	}
}

func (c *capture) fill(r *Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Output, r.Stdout, r.Stderr = c.both.String(), c.stdout.String(), c.stderr.String()
	r.Truncated = c.both.size > int64(c.both.limit)
}

// ends keeps the start and the end of a stream: a failure is told last.
type ends struct {
	limit int
	// size counts all that was added. kept holds its first half-limit of bytes,
	// and then at least as many of its last.
	size int64
	kept []byte
}

// spare is room for what remove takes out, and for a stream that lags behind it.
const spare = 256 << 10

func (e *ends) add(p []byte) {
	e.size += int64(len(p))
	e.kept = append(e.kept, p...)
	if excess := len(e.kept) - e.limit - spare; excess > e.limit+spare {
		e.kept = slices.Delete(e.kept, e.limit/2, e.limit/2+excess)
	}
}

// remove takes out the last occurrence of text.
func (e *ends) remove(text string) bool {
	i := bytes.LastIndex(e.kept, []byte(text))
	if i >= 0 {
		e.kept, e.size = slices.Delete(e.kept, i, i+len(text)), e.size-int64(len(text))
	}
	return i >= 0
}

func (e *ends) String() string {
	if e.size <= int64(e.limit) {
		return string(e.kept)
	}
	head, tail := e.kept[:e.limit/2], e.kept[len(e.kept)-e.limit/2:]
	// Cut between characters.
	for i := len(head) - 1; i >= len(head)-utf8.UTFMax; i-- {
		if utf8.RuneStart(head[i]) {
			if !utf8.FullRune(head[i:]) {
				head = head[:i]
			}
			break
		}
	}
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s\n[bellglass: %d bytes left out]\n%s", head, e.size-int64(len(head)+len(tail)), tail)
}

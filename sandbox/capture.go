package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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

// spare makes it rare that a small limit has bytes moved.
const spare = 256 << 10

func (e *ends) add(p []byte) {
	e.size += int64(len(p))
	e.kept = append(e.kept, p...)
	if excess := len(e.kept) - e.limit - spare; excess > e.limit+spare {
		e.kept = slices.Delete(e.kept, e.limit/2, e.limit/2+excess)
	}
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

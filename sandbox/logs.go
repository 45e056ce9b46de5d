package sandbox

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// LogPiece is a stretch of a job's output. As JSON it is a line of 'bellglass logs --json'.
type LogPiece struct {
	Job string `json:"job"`
	// LeftOut counts the bytes before Output that are no longer kept.
	LeftOut int64  `json:"left_out"`
	Output  string `json:"output"`
	Running bool   `json:"running"`
	// ExitCode is nil while the job runs.
	ExitCode *int `json:"exit_code"`
}

// ReadLog passes on the last 1 MiB of a job's two streams, as one piece. If it
// follows, more pieces come until the job or ctx ends. An empty job means the
// sandbox's server, or else its newest job. The log lies in the sandbox, where the
// workload can forge it, and ends with the sandbox.
func (c *Client) ReadLog(ctx context.Context, id, job string, follow bool, take func(LogPiece) error) error {
	verb := inside.Logs
	if follow {
		verb = inside.Follow
	}
	var partial []byte
	// It has no timeout, since take may be slow.
	return c.askSupervisor(ctx, id, "cannot read the log of "+id, 0, []string{verb, job}, func(r inside.Reply) error {
		if r.Lost > 0 {
			r.Lost, partial = r.Lost+int64(len(partial)), nil
		}
		output := append(partial, r.Output...)
		if partial = nil; follow && r.Job.Status == nil {
			whole := wholeCharacters(output)
			output, partial = whole, output[len(whole):]
		}
		return take(LogPiece{Job: r.Job.ID, LeftOut: r.Lost, Output: string(output), Running: r.Job.Status == nil, ExitCode: r.Job.Status})
	})
}

// wholeCharacters leaves off the start of a character that text ends with.
func wholeCharacters(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return text[:i]
			}
			break
		}
	}
	return text
}

// Logs is [Client.ReadLog] as text. A line in square brackets marks what was left
// out, and the job's end.
func (c *Client) Logs(ctx context.Context, id, job string, out io.Writer, follow bool) error {
	midLine := false
	return c.ReadLog(ctx, id, job, follow, func(piece LogPiece) error {
		var text strings.Builder
		mark := func(words string) {
			if midLine {
				text.WriteByte('\n')
			}
			text.WriteString("[bellglass: " + words + "]\n")
			midLine = false
		}
		if piece.LeftOut > 0 {
			mark(fmt.Sprintf("%d bytes left out", piece.LeftOut))
		}
		if text.WriteString(piece.Output); piece.Output != "" {
			midLine = !strings.HasSuffix(piece.Output, "\n")
		}
		if !piece.Running {
			mark(fmt.Sprintf("it ended with status %d", *piece.ExitCode))
		}
		_, err := io.WriteString(out, text.String())
		return err
	})
}

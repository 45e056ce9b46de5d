package sandbox

import (
	"context"
	"time"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// noteTimeout is short, since the record is written before the workload can stall the call.
const noteTimeout = 5 * time.Second

type traceKey struct{}

// WithTrace returns a context that stands in for [Command.Trace] in every call to a
// sandbox from [Client.Start], those that read and write files included.
func WithTrace(ctx context.Context, trace string) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

// Note marks a call that runs nothing inside, such as a diff, in the audit log of a sandbox
// from [Client.Start]. Its record is an exec of "bellglass-init note WORD", or the refusal
// of that, with the trace of ctx. A sandbox that has ended takes none.
func (c *Client) Note(ctx context.Context, id, word string) {
	if p, err := c.spawn(ctx, id, Command{Args: []string{inside.Init, inside.Note, word}, Timeout: noteTimeout, MaxOutput: minMaxOutput}); err == nil {
		<-p.done
	}
}

func traceOf(ctx context.Context) string {
	trace, _ := ctx.Value(traceKey{}).(string)
	return trace
}

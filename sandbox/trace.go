package sandbox

import "context"

type traceKey struct{}

// WithTrace returns a context that stands in for [Command.Trace] in every call to a
// sandbox from [Client.Start], those that read and write files included.
func WithTrace(ctx context.Context, trace string) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

func traceOf(ctx context.Context) string {
	trace, _ := ctx.Value(traceKey{}).(string)
	return trace
}

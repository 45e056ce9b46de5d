package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
)

// interrupt is the cause of a context that a signal has ended.
type interrupt syscall.Signal

func (interrupt) Error() string { return "interrupted" }

// interruptible lets an action clean up after Ctrl-C and the like, which end
// its context, and after a closed pipe. It then exits as a shell would report
// the signal. A second signal ends the program at once.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		ctx, cancel := context.WithCancelCause(c.Context)
		defer cancel(nil)
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
		if !signal.Ignored(syscall.SIGHUP) { // as under nohup
			signal.Notify(signals, syscall.SIGHUP)
		}
		go func() {
			defer signal.Stop(signals)
			select {
			case received := <-signals:
				cancel(interrupt(received.(syscall.Signal)))
			case <-ctx.Done():
			}
		}()
		c.Context = ctx
		err := action(c)
		if status, ok := interruptStatus(ctx); ok && err != nil {
			return cli.Exit("", status)
		}
		if errors.Is(err, syscall.EPIPE) {
			return cli.Exit("", 128+int(syscall.SIGPIPE))
		}
		return err
	}
}

// interruptStatus is the exit status for the signal that has ended ctx, if one has.
func interruptStatus(ctx context.Context) (int, bool) {
	received, ok := errors.AsType[interrupt](context.Cause(ctx))
	return 128 + int(received), ok
}

package cliutil

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/bellglass/bellglass/internal/safetext"
)

const containerdCategory = "Which containerd:"

// AddressFlag returns --address.
func AddressFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "address", Usage: "containerd's `SOCKET`", TakesFile: true, Category: containerdCategory,
		DefaultText: "$CONTAINERD_ADDRESS, else your rootless one, else the system's",
	}
}

// ContainerdFlags returns --address and --namespace.
func ContainerdFlags() []cli.Flag {
	return []cli.Flag{
		AddressFlag(),
		&cli.StringFlag{Name: "namespace", Usage: "containerd's `NAMESPACE`", DefaultText: "$CONTAINERD_NAMESPACE, else default", Category: containerdCategory},
	}
}

// JSONFlag returns --json.
func JSONFlag(usage string) cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: usage, DisableDefaultText: true}
}

// PrintJSON prints one value on one line, which is safe to show on a terminal.
func PrintJSON[T any](c *cli.Context, value T) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := c.App.Writer.Write(safetext.JSON(line.Bytes()))
	return err
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// interrupt is the cause of a context that a signal has ended.
type interrupt syscall.Signal

func (interrupt) Error() string { return "interrupted" }

// Interruptible lets an action clean up after Ctrl-C and the like, which end
// its context, and after a closed pipe. It then exits as a shell would report
// the signal. A second signal ends the program at once.
func Interruptible(action cli.ActionFunc) cli.ActionFunc {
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
		if status, ok := InterruptStatus(ctx); ok && err != nil {
			return cli.Exit("", status)
		}
		if errors.Is(err, syscall.EPIPE) {
			return cli.Exit("", 128+int(syscall.SIGPIPE))
		}
		return err
	}
}

// InterruptStatus is the exit status for the signal that has ended ctx, if one has.
func InterruptStatus(ctx context.Context) (int, bool) {
	received, ok := errors.AsType[interrupt](context.Cause(ctx))
	return 128 + int(received), ok
}

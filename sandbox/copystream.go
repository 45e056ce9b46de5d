package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// copyTimeout bounds a copy, whose inside half the workload could stall.
	copyTimeout = 10 * time.Minute
	// copyGrace is the time that an inside half has to clean up after its stream is cut.
	copyGrace = 10 * time.Second
)

var errCopyTimeout = fault.Failf("copy less at a time", "the copy took more than %s", copyTimeout)

// sendTree has the inside half unpack what pack writes. It does not wait for a
// pack that is stuck on its own input.
func (c *Client) sendTree(ctx context.Context, id, target, name string, pack func(io.Writer) error) (filetree.Report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, copyTimeout, errCopyTimeout)
	defer cancel()
	stream, feed := io.Pipe()
	defer func() { _ = stream.Close() }()
	// Killed at once, the inside half would leave its draft of a file behind. So
	// whatever goes wrong here only ends the stream, which it knows for a cut.
	inside, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		_ = feed.Close()
		time.AfterFunc(copyGrace, kill)
	})()
	failed := make(chan error, 1)
	go func() {
		if err := pack(feed); err != nil && ctx.Err() == nil {
			failed <- err
		}
		_ = feed.Close()
	}()

	var answer boundedBuffer
	err := c.runCopier(inside, id, Command{Args: []string{"unpack", filetree.Argument(target), filetree.Argument(name)}, Stdin: stream, Stdout: &answer})
	report, unread := filetree.ReceiveReport(&answer.buffer)
	switch {
	case len(failed) > 0:
		return report, <-failed
	case err != nil && ctx.Err() != nil:
		return report, stopped(ctx, err)
	case err == nil && unread != nil:
		return report, fault.Failf("start the sandbox again", "cannot tell what was copied: %w", unread)
	}
	return report, err
}

// fetchTree has unpack read what the inside half packs.
func (c *Client) fetchTree(ctx context.Context, id, source string, unpack func(context.Context, io.Reader) (filetree.Report, error)) (filetree.Report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, copyTimeout, errCopyTimeout)
	defer cancel()
	stream, feed := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packed <- c.runCopier(ctx, id, Command{Args: []string{"pack", filetree.Argument(source)}, Stdout: feed})
		_ = feed.Close()
	}()
	report, err := unpack(ctx, stream)
	_ = stream.Close()
	switch insideErr := <-packed; {
	case ctx.Err() != nil && (errors.Is(err, filetree.ErrCut) || errors.Is(err, ctx.Err())):
		return report, stopped(ctx, err)
	case !errors.Is(err, filetree.ErrCut):
		return report, err
	case insideErr != nil && report.Entries > 0:
		return report, errors.Join(insideErr, err)
	default:
		return report, cmp.Or(insideErr, err)
	}
}

// stopped keeps the words of err, which say where a copy stopped, for a context that has ended.
func stopped(ctx context.Context, err error) error {
	return &fault.Error{Kind: fault.Failed, Cause: fault.Of(context.Cause(ctx)).Cause + ": " + fault.Of(err).Cause, Hint: "copy again", Err: ctx.Err()}
}

// boundedBuffer has room for any report.
type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > 1<<20 {
		return 0, errors.New("the report on the copy is too long")
	}
	return b.buffer.Write(p)
}

// runCopier runs the inside half of a copy.
func (c *Client) runCopier(ctx context.Context, id string, cmd Command) error {
	cmd.Args, cmd.Timeout, cmd.MaxOutput = append([]string{wire.Init.Inside()}, cmd.Args...), copyTimeout+copyGrace, minMaxOutput
	p, err := c.spawn(ctx, id, cmd)
	result, err := resultOf(id, p, err)
	switch complaint := safetext.Line(strings.TrimSpace(result.Stderr)); {
	case err != nil || result.ExitCode == 0:
		return err
	case result.Error != "":
		return fmt.Errorf("cannot copy: %s", result.Error)
	case result.ExitCode != statusDeclined && len(result.Denied) > 0:
		return fault.Failf("add them to syscalls.allow", "cannot copy: the profile denies calls that it makes: %s", strings.Join(slices.Sorted(maps.Keys(result.Denied)), ", "))
	default:
		return fault.Failf("check the path; only scratch, such as /tmp, and writable mounts take files", "cannot copy: in the sandbox, %s", complaint)
	}
}

package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

// link is an exec of our helper that speaks in frames. Nothing is held on the
// way but a frame, so the slower side holds up the other.
type link struct {
	in  *inside.Receiver
	out *inside.Sender

	ctx     context.Context
	process *Process
	// failure begins the text of each error.
	failure string
	output  *io.PipeReader
	// input is nil for a helper that reads none.
	input *io.PipeWriter
	kill  context.CancelFunc
	// unbind lets the link outlast ctx.
	unbind func() bool
}

// openLink runs cmd, which names our helper. The link lasts until ctx ends or close is called.
func (c *Client) openLink(ctx context.Context, id, failure string, cmd Command, takesInput bool) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	output, feed := io.Pipe()
	lasting, kill := context.WithCancel(context.WithoutCancel(ctx))
	l := &link{in: &inside.Receiver{From: bufio.NewReader(output)}, ctx: ctx, failure: failure, output: output, kill: kill}
	if takesInput {
		cmd.Stdin, l.input = io.Pipe()
		l.out = &inside.Sender{To: l.input}
	}
	cmd.MaxOutput = minMaxOutput
	cmd.Stdout = writerFunc(func(p []byte) (int, error) {
		_, _ = feed.Write(p) // a failed writer would have the helper killed
		return len(p), nil
	})
	l.unbind = context.AfterFunc(ctx, func() { l.cut(false) })
	var err error
	if l.process, err = c.spawn(lasting, id, cmd); err != nil {
		l.unbind()
		kill()
		return nil, cmp.Or(ctx.Err(), err)
	}
	go func() {
		<-l.process.done
		_ = feed.Close()
		if l.input != nil {
			_ = l.input.Close()
		}
		kill()
	}()
	return l, nil
}

// cut ends the helper. One that has input, or has said all, is left time to end by
// itself: killed at once, it could leave its draft of a file behind.
func (l *link) cut(isDone bool) {
	_ = l.output.Close()
	if l.input != nil {
		_ = l.input.Close()
	} else if !isDone {
		l.kill()
		return
	}
	time.AfterFunc(copyGrace, l.kill)
}

// close returns when the helper has gone.
func (l *link) close(isDone bool) {
	l.unbind()
	l.cut(isDone)
	<-l.process.done
}

// finish closes the link after the error that ended the reading, and returns nil if that was Done.
func (l *link) finish(err error) error {
	_, declined := errors.AsType[inside.Failure](err)
	if err != io.EOF {
		err = l.explain(err)
	}
	if l.close(err == io.EOF || declined); err == io.EOF {
		return nil
	}
	return err
}

// explain words an error of the link's Receiver.
func (l *link) explain(err error) error {
	if failure, ok := errors.AsType[inside.Failure](err); ok {
		return fault.Failf(hintFor(failure.Errno), "%s: %w", l.failure, failure)
	}
	switch {
	case l.ctx.Err() != nil:
		return l.ctx.Err()
	case err == io.ErrClosedPipe:
		return context.Canceled
	case err != io.ErrUnexpectedEOF:
		return fault.Failf("start another sandbox", "%s: the sandbox gave an answer that ours never would", l.failure)
	}
	switch result, err := l.process.Wait(); {
	case err != nil:
		return err
	case result.Reason == Exited && result.Error != "": // it was not started
		return fault.Refusef("", "%s: %s", l.failure, result.Error)
	default:
		return result.helperError("start another sandbox", l.failure)
	}
}

func hintFor(errno syscall.Errno) string {
	switch errno {
	case syscall.EROFS, syscall.EACCES, syscall.EPERM:
		return "the sandbox's user is not root, and only scratch, such as /tmp and the home, and writable mounts take files"
	case syscall.ENOSPC, syscall.EDQUOT:
		return "remove some files, or start the sandbox with more --memory or with --disk"
	case syscall.EAGAIN:
		return "end some of its processes"
	}
	return ""
}

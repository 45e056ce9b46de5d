package task

import (
	"context"
	"io"

	"github.com/bellglass/bellglass/internal/fault"
)

// LaunchTied is Launch with a lifeline, which this program holds until the
// container ends. Remove must follow.
func (box *Container) LaunchTied(ctx context.Context) error {
	p, err := box.Run(context.WithoutCancel(ctx), Stdio{Stdout: io.Discard, Stderr: io.Discard}, nil)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return fault.Refusef("", "%s", p.end.Detail)
	default:
		return ctx.Err()
	}
}

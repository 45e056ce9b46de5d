package task

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// explain gives an error of containerd's own its way out.
func (c *Client) explain(ctx context.Context, err error) error {
	switch text := strings.TrimSuffix(err.Error(), ": unknown"); {
	case ctx.Err() != nil:
		return ctx.Err()
	case strings.Contains(text, "binary not installed") && strings.Contains(text, wire.Runtime),
		// It remembers where a shim was that has since been removed.
		strings.Contains(text, "fork/exec") && strings.Contains(text, wire.ShimProgram):
		return fault.Failf("run '"+c.InstallCommand()+"'", "containerd does not find the bellglass shim")
	case errdefs.IsUnavailable(err):
		return fault.Failf("check that it is running", "lost the connection to containerd at %s", c.Address)
	default:
		return fault.Failf(fault.AskDoctor, "%s", text)
	}
}

// errorOf words the shim's account of a process that it did not start.
func errorOf(o *wire.Outcome) error {
	if o.ContainerEnd != nil && o.ID != o.ContainerID {
		return notRunning(o.ContainerID, o.ContainerEnd)
	}
	if len(o.Denials) == 0 {
		flaw := cmp.Or(o.Fault, &fault.Error{Cause: o.Detail})
		if flaw.Kind != fault.Refused {
			flaw.Hint = cmp.Or(flaw.Hint, fault.AskDoctor)
		}
		return flaw
	}
	var reasons []string
	for _, d := range o.Denials {
		reasons = append(reasons, (&fault.Error{Cause: fmt.Sprintf("%s: %s", d.Rule, d.Cause), Hint: d.Hint}).Error())
	}
	under := ""
	if o.Profile != "" {
		under = fmt.Sprintf(" (profile %q)", o.Profile)
	}
	return fault.Refusef("", "refused%s: %s", under, strings.Join(reasons, "; "))
}

func notRunning(id string, end *wire.Ending) error {
	why := ""
	if end != nil {
		why = ": " + cmp.Or(end.Detail, "its first process has ended")
	}
	return fault.Refusef("start another, or see 'bellglass why "+id+"'", "the sandbox %s is not running%s", id, why)
}

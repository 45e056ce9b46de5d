package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
)

const nameHint = "use at most 76 letters and digits, with single dots, dashes or underscores between them"

// The shim's errors cross two RPCs as text, and gather wrappings on the way.
var (
	shimRefusal   = regexp.MustCompile(`(?s)bellglass refused [^\n]*?((?: \(profile "[^"]*"\))?):\n  (.*)`)
	refusalHint   = regexp.MustCompile(`\n    hint: ([^\n]*)`)
	settingsFault = regexp.MustCompile(`bellglass: runtime options(?::\d+)?: (?:extends: )?(.*)`)
	shimFailure   = regexp.MustCompile(`(?s)bellglass: (.*)`)
)

// explain turns an error of a create or a start into one sentence.
func (c *Client) explain(ctx context.Context, err error) error {
	text := strings.TrimSuffix(err.Error(), ": unknown")
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if match := shimRefusal.FindStringSubmatch(text); match != nil {
		reasons := strings.ReplaceAll(refusalHint.ReplaceAllString(match[2], " (hint: $1)"), "\n  ", "; ")
		return fault.Refuse(fmt.Errorf("refused%s: %s", match[1], reasons))
	}
	if match := settingsFault.FindStringSubmatch(text); match != nil {
		return fault.Refuse(errors.New(match[1]))
	}
	switch match := shimFailure.FindStringSubmatch(text); {
	case match != nil && strings.Contains(text, "(hint: "):
		return errors.New(safetext.Line(match[1]))
	case match != nil:
		text = match[1]
	case strings.Contains(text, "binary not installed") && strings.Contains(text, wire.Runtime),
		// It remembers where a shim was that has since been removed.
		strings.Contains(text, "fork/exec") && strings.Contains(text, wire.ShimProgram):
		return fault.Failf("run '"+c.InstallCommand()+"'", "containerd does not find the bellglass shim")
	case errdefs.IsUnavailable(err):
		return fault.Failf("check that it is running", "lost the connection to containerd at %s", c.Address)
	}
	return fault.Failf("run 'bellglass doctor'", "%s", safetext.Line(text))
}

// InstallCommand is the command that installs bellglass for this containerd.
func (c *Client) InstallCommand() string {
	if c.Rootless {
		return "bellglass install"
	}
	return "sudo bellglass install"
}

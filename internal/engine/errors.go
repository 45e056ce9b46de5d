package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/internal/safetext"
)

const nameHint = "use at most 76 letters and digits, with single dots, dashes or underscores between them"

// ErrRefused marks a request that can never work as it stands.
var ErrRefused = errors.New("refused")

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }
func (r refusal) Unwrap() error      { return r.error }

// Refused marks err as ErrRefused, and keeps its text.
func Refused(err error) error { return refusal{err} }

// Failf returns an error that ends in the way out.
func Failf(hint, format string, args ...any) error {
	return fmt.Errorf("%w (hint: %s)", fmt.Errorf(format, args...), hint)
}

// Refusef is Failf for an ErrRefused.
func Refusef(hint, format string, args ...any) error { return Refused(Failf(hint, format, args...)) }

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
		return Refused(fmt.Errorf("refused%s: %s", match[1], reasons))
	}
	if match := settingsFault.FindStringSubmatch(text); match != nil {
		return Refused(errors.New(match[1]))
	}
	switch match := shimFailure.FindStringSubmatch(text); {
	case match != nil && strings.Contains(text, "(hint: "):
		return errors.New(safetext.Line(match[1]))
	case match != nil:
		text = match[1]
	case strings.Contains(text, "binary not installed") && strings.Contains(text, Runtime),
		// It remembers where a shim was that has since been removed.
		strings.Contains(text, "fork/exec") && strings.Contains(text, shimName):
		return Failf("run '"+c.InstallCommand()+"'", "containerd does not find the bellglass shim")
	case errdefs.IsUnavailable(err):
		return Failf("check that it is running", "lost the connection to containerd at %s", c.Address)
	}
	return Failf("run 'bellglass doctor'", "%s", safetext.Line(text))
}

// InstallCommand is the command that installs bellglass for this containerd.
func (c *Client) InstallCommand() string {
	if c.Rootless {
		return "bellglass install"
	}
	return "sudo bellglass install"
}

package spec

import (
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Refusal says why a container or an exec may not run.
type Refusal struct {
	Subject string
	// Profile is empty when the refusal came before one was chosen.
	Profile string
	Reasons []wire.Denial
}

// Error is safe to print: the spec's author chose much of its text.
func (r *Refusal) Error() string {
	var b strings.Builder
	b.WriteString("bellglass refused " + safetext.Line(r.Subject))
	if r.Profile != "" {
		fmt.Fprintf(&b, " (profile %q)", r.Profile)
	}
	b.WriteString(":")
	for _, reason := range r.Reasons {
		fmt.Fprintf(&b, "\n  %s: %s\n    hint: %s", reason.Rule, safetext.Line(reason.Cause), safetext.Line(reason.Hint))
	}
	return b.String()
}

// verdict collects what the rules changed and refused.
type verdict struct {
	changes []wire.Change
	reasons []wire.Denial
}

func (v *verdict) changed(rule wire.Rule, format string, args ...any) {
	v.changes = append(v.changes, wire.Change{Rule: rule, Detail: safetext.Line(fmt.Sprintf(format, args...))})
}

func (v *verdict) refuse(rule wire.Rule, cause, hint string) {
	v.reasons = append(v.reasons, wire.Denial{Rule: rule, Cause: cause, Hint: hint})
}

func (v *verdict) refusal(subject string, profile *profiles.Profile) *Refusal {
	return &Refusal{Subject: subject, Profile: profile.Name, Reasons: v.reasons}
}

// Refusal refuses the container for a reason that showed only on the host.
func (r *Result) Refusal(rule wire.Rule, cause, hint string) *Refusal {
	return r.Refuse([]wire.Denial{{Rule: rule, Cause: cause, Hint: hint}})
}

// Refuse refuses the container for reasons that no rule of this package gave.
func (r *Result) Refuse(reasons []wire.Denial) *Refusal {
	return (&verdict{reasons: reasons}).refusal(r.subject, r.profile)
}

// RefuseExec does the same for an exec in the container.
func (r *Result) RefuseExec(reasons []wire.Denial) *Refusal {
	return (&verdict{reasons: reasons}).refusal("an exec in "+r.subject, r.profile)
}

package spec

import (
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/profiles"
)

// RuleID names a rule in changes, refusals and docs/rules.md. IDs are stable.
type RuleID string

// The rules.
const (
	RuleUnknownField   RuleID = "unknown-field"
	RuleAnnotations    RuleID = "annotations"
	RuleProfile        RuleID = "profile"
	RuleRunsc          RuleID = "runsc"
	RulePrivileged     RuleID = "privileged"
	RuleDevices        RuleID = "devices"
	RuleHostNamespace  RuleID = "host-namespace"
	RuleHooks          RuleID = "hooks"
	RuleNetwork        RuleID = "network"
	RuleRootFilesystem RuleID = "root-filesystem"
	RuleUser           RuleID = "user"
	RuleCapabilities   RuleID = "capabilities"
	RuleSeccomp        RuleID = "seccomp"
	RuleLimits         RuleID = "limits"
	RuleMounts         RuleID = "mounts"
	RuleHostMount      RuleID = "host-mount"
	RuleProcess        RuleID = "process"
	RuleCommands       RuleID = "commands"
)

// Change is one thing that a rule rewrote or dropped.
type Change struct {
	Rule   RuleID `json:"rule"`
	Detail string `json:"detail"`
}

// Reason is one cause of a refusal, with the way out.
type Reason struct {
	Rule  RuleID `json:"rule"`
	Cause string `json:"cause"`
	Hint  string `json:"hint"`
}

// Refusal says why a container or an exec may not run.
type Refusal struct {
	Subject string
	// Profile is empty when the refusal came before one was chosen.
	Profile string
	Reasons []Reason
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
	changes []Change
	reasons []Reason
}

func (v *verdict) changed(rule RuleID, format string, args ...any) {
	v.changes = append(v.changes, Change{rule, safetext.Line(fmt.Sprintf(format, args...))})
}

func (v *verdict) refuse(rule RuleID, cause, hint string) {
	v.reasons = append(v.reasons, Reason{rule, cause, hint})
}

func (v *verdict) refusal(subject string, profile *profiles.Profile) *Refusal {
	return &Refusal{Subject: subject, Profile: profile.Name, Reasons: v.reasons}
}

// Refusal refuses the container for a reason that showed only on the host.
func (r *Result) Refusal(rule RuleID, cause, hint string) *Refusal {
	return r.Refuse([]Reason{{rule, cause, hint}})
}

// Refuse refuses the container for reasons that no rule of this package gave.
func (r *Result) Refuse(reasons []Reason) *Refusal {
	return (&verdict{reasons: reasons}).refusal(r.subject, r.profile)
}

// RefuseExec does the same for an exec in the container.
func (r *Result) RefuseExec(reasons []Reason) *Refusal {
	return (&verdict{reasons: reasons}).refusal("an exec in "+r.subject, r.profile)
}

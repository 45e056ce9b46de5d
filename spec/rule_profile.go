package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// SelectProfile picks the profile for r.Spec from r.Config. settings are the
// trusted per-call settings, if any. A choice that the annotation may not make
// is a *Refusal.
func SelectProfile(r Request, settings []byte) (*profiles.Profile, error) {
	selection := Selection(r.Spec)
	selection.Settings = settings
	profile, err := r.Config.Select(selection)
	denied, ok := errors.AsType[*profiles.NotAllowedError](err)
	if !ok {
		return profile, err
	}
	hint := "remove the annotation, or have the administrator add the profile to allowed_profiles"
	if len(denied.Allowed) > 0 {
		hint = "pick one of " + strings.Join(denied.Allowed, ", ") + "; or " + hint
	}
	return nil, &Refusal{Subject: subjectOf(r), Reasons: []wire.Denial{{
		Rule: wire.RuleProfile, Cause: fmt.Sprintf("%s may not pick the profile %q here", wire.AnnotationProfile, denied.Name), Hint: hint,
	}}}
}

// keepPodProfile refuses a second profile in a pod. The pause container chose
// for all, and SelectProfile judged that choice.
func keepPodProfile(h *hardening) {
	asked := h.in.Annotations[wire.AnnotationProfile]
	if h.result.Role == PodMember && asked != "" && !strings.EqualFold(strings.TrimSpace(asked), h.Profile.Name) {
		h.refuse(wire.RuleProfile, fmt.Sprintf("the container asks for profile %q, but its pod runs under %q", asked, h.Profile.Name),
			"all containers of a pod share one profile; set the annotation when the pod is made")
	}
}

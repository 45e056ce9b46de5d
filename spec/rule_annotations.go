package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// filterAnnotations keeps the few annotations that runsc and the hooks need.
// Others steer runsc: some remove the seccomp filter or open host sockets.
func filterAnnotations(h *hardening) {
	kept := map[string]string{wire.AnnotationProfile: h.Profile.Name}
	dropped := 0
	for _, key := range slices.Sorted(maps.Keys(h.in.Annotations)) {
		value := h.in.Annotations[key]
		switch {
		case key == wire.AnnotationProfile:
			// The pause container chose for the pod; Config.Select judged that choice.
			if h.result.Role == PodMember && value != "" && !strings.EqualFold(strings.TrimSpace(value), h.Profile.Name) {
				h.refuse(wire.RuleProfile, fmt.Sprintf("the container asks for profile %q, but its pod runs under %q", value, h.Profile.Name),
					"all containers of a pod share one profile; set the annotation when the pod is made")
			}
		case key == wire.AnnotationTrace:
			if _, ok := TraceID(value); !ok && value != "" {
				h.refuse(wire.RuleAnnotations, "the annotation "+key+" holds no trace ID", traceForm)
			}
		case key == wire.AnnotationEgress: // grantEgress judges it
		case strings.HasPrefix(strings.ToLower(key), "io.bellglass."):
			h.refuse(wire.RuleAnnotations, "the annotation "+key+" is unknown", "remove it, or correct it to "+wire.AnnotationProfile+", "+wire.AnnotationEgress+" or "+wire.AnnotationTrace)
		case strings.HasPrefix(key, "dev.gvisor."):
			h.refuse(wire.RuleRunsc, "the annotation "+key+" would steer runsc", "remove it; runsc's settings come from the bellglass config alone")
		case h.inPod() && (key == criContainerType || key == criSandboxID),
			!h.inPod() && strings.HasPrefix(key, nerdctlPrefix):
			kept[key] = value
		default:
			dropped++
		}
	}
	if dropped > 0 {
		h.changed(wire.RuleAnnotations, "dropped %d annotations that runsc has no need to see", dropped)
	}
	h.out.Annotations = kept
}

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

package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
)

// filterAnnotations keeps the few annotations that runsc and the hooks need.
func filterAnnotations(h *hardening) {
	kept := map[string]string{wire.AnnotationProfile: h.Profile.Name}
	dropped := 0
	for _, key := range slices.Sorted(maps.Keys(h.in.Annotations)) {
		value := h.in.Annotations[key]
		switch {
		case key == wire.AnnotationTrace:
			if _, ok := TraceID(value); !ok && value != "" {
				h.refuse(wire.RuleAnnotations, "the annotation "+key+" holds no trace ID", traceForm)
			}
		case key == wire.AnnotationProfile, key == wire.AnnotationEgress, key == wire.AnnotationPorts, key == wire.AnnotationVolumes, strings.HasPrefix(key, runscPrefix): // other rules judge these
		case slices.Contains(wire.LiveAnnotations, key):
		case strings.HasPrefix(strings.ToLower(key), "io.bellglass."):
			h.refuse(wire.RuleAnnotations, "the annotation "+key+" is unknown", "remove it, or correct it to "+wire.AnnotationProfile+", "+strings.Join(wire.LiveAnnotations, ", ")+", "+wire.AnnotationEgress+", "+wire.AnnotationPorts+" or "+wire.AnnotationTrace)
		case h.engine.needsAnnotation(key):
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

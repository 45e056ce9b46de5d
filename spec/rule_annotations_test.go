package spec_test

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
)

// Whatever an annotation says, it is refused, or the result meets every
// invariant and nothing that steers runsc gets through.
func FuzzAnnotation(f *testing.F) {
	for i := range engines {
		f.Add(uint8(i), wire.AnnotationProfile, " Strict")
		f.Add(uint8(i), wire.AnnotationTrace, "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
		f.Add(uint8(i), wire.AnnotationEgress, "*.example.com:443, example.org")
		f.Add(uint8(i), "nerdctl/networks", `["host"]`)
		f.Add(uint8(i), "dev.gvisor.flag.debug", "true")
	}
	f.Fuzz(func(t *testing.T, which uint8, key, value string) {
		c := newContainer(t, engines[int(which)%len(engines)], profiles.Default)
		c.annotate(key, value)
		if trace := spec.ContainerTrace(c.Spec); len(trace) > 128 || strings.ContainsFunc(trace, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("the trace ID is %q", trace)
		}
		result, refusal := c.harden(t)
		if refusal != nil {
			return
		}
		for kept := range result.Spec.Annotations {
			// The hints are the rules' own, and an invariant judges them.
			isHint := strings.HasPrefix(kept, "dev.gvisor.spec.mount.") && kept != key
			if strings.HasPrefix(kept, "dev.gvisor.") && !isHint || strings.HasPrefix(kept, "io.kubernetes.cri-o.") {
				t.Errorf("%q reached runsc", kept)
			}
		}
	})
}

package diagnose

import (
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func TestExitRemedyComesFromTheLimit(t *testing.T) {
	for want, r := range map[string]audit.Record{
		`[limits] timeout = "16s", or --timeout`: {Reason: wire.Timeout, Limit: &wire.Limit{Time: 8 * time.Second, SetBy: wire.ByProfile}},
		`[limits] memory = "1GiB", or --memory`:  {Reason: wire.OutOfMemory, Limit: &wire.Limit{Memory: 512 << 20, SetBy: wire.ByProfile}},

		"the caller set that limit: raise --timeout or BELLGLASS_TIMEOUT, as to 2s":       {Reason: wire.Timeout, Limit: &wire.Limit{Time: time.Second, SetBy: wire.ByCaller}},
		"the caller set that limit: raise --memory, or the container's limit, as to 1GiB": {Reason: wire.OutOfMemory, Limit: &wire.Limit{Memory: 512 << 20, SetBy: wire.ByCaller}},

		"": {Reason: wire.Timeout, Detail: "timed out after 8s"},
	} {
		assert.Equal(t, "the hint", exitRemedy(r), want)
	}
}

func TestRequestRemedyAllowsNoMoreThanWasAsked(t *testing.T) {
	for request, want := range map[string]string{
		"GET /v1/models": `[egress.hosts."api.test"] requests = ["GET /v1/models"]`,
		"GET /**":        "",
		"":               "",
	} {
		r := audit.Record{Host: "api.test", Verdict: wire.Blocked, Rule: wire.EgressRequest, Detail: "GET /other", Request: request}
		assert.Equal(t, "the hint for "+request, egressRemedy(r), want)
	}
}

package audit

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func TestFloodDoesNotBuryAHost(t *testing.T) {
	log := open(t, t.TempDir(), small)
	assert.NoError(t, log.Write(Record{Event: Create}))
	for i := range small.File / 50 {
		assert.NoError(t, log.Write(Record{Event: Egress, Host: fmt.Sprint(i, ".test"), Verdict: wire.Blocked}))
		if i == small.File/200 {
			assert.NoError(t, log.Write(Record{Event: Egress, Host: "visited.test", Verdict: wire.Allowed}))
		}
	}
	records, _ := readAll(t, log.Path())
	has := func(host string) bool {
		return slices.ContainsFunc(records, func(r Record) bool { return r.Host == host })
	}
	if !has("visited.test") || !has("0.test") || has(fmt.Sprint(small.File/200, ".test")) {
		t.Errorf("of %d records, the wrong ones were kept", len(records))
	}
}

//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/bellglass/bellglass/internal/tally"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestShimsCountWithNoAuditLog(t *testing.T) {
	b := newBed(t, files{configPath: "version = 1\naudit_dir = 'none'\n"})
	dir := b.Path(tally.Dir(false))
	wantSandboxes := func(want int) {
		t.Helper()
		harness.Eventually(t, func() error {
			running, err := tally.Sandboxes(dir)
			assert.NoError(t, err)
			return assert.Mismatch("sandboxes", running, want)
		})
	}
	b.CtrRun("--privileged", busybox, "refused", "true").Fails(t, "privileged")
	b.CtrRun(busybox, "plain", "true").OK(t)
	b.Ctr("run", "--detach", "--null-io", "--runtime", b.Runtime, busybox, "kept", "sleep", "3600").OK(t)
	b.Ctr("tasks", "exec", "--exec-id=one", "kept", "true").OK(t)
	wantSandboxes(1)
	killShim(t, b, "kept")
	wantSandboxes(0)
	b.NothingLeft(t)

	counts, err := tally.Read(dir)
	assert.NoError(t, err)
	var starts uint64
	for series, count := range counts {
		if series.Kind == tally.Starts {
			starts += count
		}
	}
	assert.Equal(t, "starts", starts, 2)
	assert.Equal(t, "refusals", counts[tally.Series{Kind: tally.Refusals, First: "privileged"}], 1)
	maps.DeleteFunc(counts, func(series tally.Series, count uint64) bool { return series.Kind != tally.Endings || count == 0 })
	assert.Equal(t, "endings", fmt.Sprint(counts), "map[{endings container exited}:1 {endings container sandbox-failed}:1 {endings exec exited}:1]")
}

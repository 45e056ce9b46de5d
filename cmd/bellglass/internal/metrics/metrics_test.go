package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/metrics"
	"github.com/bellglass/bellglass/internal/tally"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// get asks a new handler each time, as after a restart.
func get(dir string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	metrics.Handler(dir).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer
}

// scrape gives each sample by its name, without the prefix, and its labels.
func scrape(t *testing.T, dir string) map[string]float64 {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(get(dir).Body)
	assert.NoError(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		assert.NoError(t, err)
		for _, sample := range vector {
			samples[strings.TrimPrefix(sample.Metric.String(), "bellglass_")] = float64(sample.Value)
		}
	}
	return samples
}

func shim(t *testing.T, dir string) *tally.Tally {
	return tally.New(dir, func(err error) { t.Error(err) })
}

func TestEveryCountIsThereFromTheStart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none yet")
	before := scrape(t, dir)
	counts := shim(t, dir)
	counts.Refused([]wire.Denial{{Rule: wire.RuleHostMount}, {Rule: wire.RulePrivileged}, {Rule: wire.RuleHostMount}})
	counts.Refused(nil)
	counts.Ended(tally.Exec, wire.OutOfMemory)
	counts.Judged(wire.Allowed, "*.example.test")
	counts.Judged(wire.Failed, wire.EgressGateway)
	counts.Judged(wire.Blocked, wire.EgressPort)
	counts.Judged(wire.Blocked, "../made-up")
	counts.Judged("made-up", wire.EgressPort)
	for _, took := range []time.Duration{200 * time.Millisecond, 300 * time.Millisecond, time.Minute} {
		counts.Started(took)
	}
	after := scrape(t, dir)
	assert.Equal(t, "the number of series", len(after), len(before))
	for series, want := range map[string]float64{
		`refusals_total{rule="host-mount"}`:                       1,
		`refusals_total{rule="privileged"}`:                       1,
		`refusals_total{rule="other"}`:                            1,
		`endings_total{process="exec", reason="out-of-memory"}`:   1,
		`egress_verdicts_total{rule="", verdict="allowed"}`:       1,
		`egress_verdicts_total{rule="gateway", verdict="failed"}`: 1,
		`egress_verdicts_total{rule="port", verdict="blocked"}`:   1,
		`egress_verdicts_total{rule="other", verdict="blocked"}`:  2,
		`sandbox_start_seconds_bucket{le="0.2"}`:                  1,
		`sandbox_start_seconds_bucket{le="30"}`:                   2,
		`sandbox_start_seconds_count`:                             3,
		`sandbox_start_seconds_sum`:                               60.5,
	} {
		assert.Equal(t, series, after[series], want)
	}
}

func TestShimsCountTogether(t *testing.T) {
	dir := t.TempDir()
	var shims sync.WaitGroup
	releases := make([]func(), 20)
	for i := range releases {
		shims.Go(func() {
			counts := shim(t, dir)
			releases[i] = counts.Hold()
			for range 500 {
				counts.Ended(tally.Container, wire.Exited)
			}
		})
	}
	shims.Wait()
	assert.Equal(t, "endings", scrape(t, dir)[`endings_total{process="container", reason="exited"}`], 10_000)
	for i, release := range releases {
		assert.Equal(t, "sandboxes", scrape(t, dir)["sandboxes"], float64(len(releases)-i))
		release()
	}
	assert.Equal(t, "sandboxes", scrape(t, dir)["sandboxes"], 0)
}

func TestUnusableFolderFailsTheScrapeAndNotTheShim(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	assert.NoError(t, os.WriteFile(file, nil, 0o600))
	warnings := 0
	counts := tally.New(file, func(error) { warnings++ })
	counts.Hold()()
	counts.Started(time.Second)
	assert.Equal(t, "warnings", warnings, 1)
	assert.Equal(t, "the status", get(file).Code, http.StatusInternalServerError)
}

func TestMetricsFollowTheConventionsAndTheManual(t *testing.T) {
	text := get(t.TempDir()).Body.String()
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	assert.NoError(t, err)
	assert.Equal(t, "problems", fmt.Sprint(problems), "[]")
	page, err := os.ReadFile("../../../../docs/metrics.md")
	assert.NoError(t, err)
	for _, match := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(text, -1) {
		assert.Contains(t, string(page), "| `"+match[1]+"` |")
	}
	assert.Contains(t, text, regexp.MustCompile(`bellglass_\w+|\b(reason|rule|verdict)="[a-z-]+"`).FindAllString(string(page), -1)...)
}

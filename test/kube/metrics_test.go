//go:build e2e

package kube

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
)

// scrape finds the node's agent by its annotations, as Prometheus would, and gives each sample by its series.
func scrape(t *testing.T, c *cluster.Cluster) map[string]float64 {
	t.Helper()
	target := c.Kubectl("-n", chartNamespace, "get", "pods", "-l", "app.kubernetes.io/component=installer",
		"-o", `jsonpath={.items[0].metadata.name}:{.items[0].metadata.annotations.prometheus\.io/port}`).OK(t)
	text, err := c.Request(http.MethodGet, "/api/v1/namespaces/"+chartNamespace+"/pods/"+target+"/proxy/metrics", "")
	assert.NoError(t, err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	assert.NoError(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		assert.NoError(t, err)
		for _, sample := range vector {
			samples[sample.Metric.String()] = float64(sample.Value)
		}
	}
	return samples
}

// Other tests' pods count too. test/e2e checks the exact numbers.
func TestMetrics(t *testing.T) {
	c, n := shared(t)
	before := scrape(t, c)
	n.Create(manifest{Name: "refused", Spec: "hostPID: true\n" + idle})
	n.Start(manifest{Name: "app", Annotations: profile("small"), Spec: idle})
	n.Shell("app", "exec guest allocate 200").Exits(t, 137)
	n.AwaitEvent("refused", "host-namespace")
	after := scrape(t, c)
	for _, series := range []string{
		"bellglass_sandbox_start_seconds_count", `bellglass_refusals_total{rule="host-namespace"}`, `bellglass_endings_total{process="exec", reason="out-of-memory"}`,
	} {
		assert.Equal(t, fmt.Sprintf("%s rose from %v to %v", series, before[series], after[series]), after[series] > before[series], true)
	}
	assert.Equal(t, "there are sandboxes", after["bellglass_sandboxes"] > 0, true)
}

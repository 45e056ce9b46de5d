// Package metrics offers the counts of a machine's shims to Prometheus. It
// keeps none of its own, so a restart of whoever serves them changes nothing.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bellglass/bellglass/internal/tally"
)

// Handler answers a scrape with the counts in dir, which is a tally.Dir, and with more.
func Handler(dir string, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(more, newCollector(dir))...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

type collector struct {
	dir                                          string
	sandboxes, starts, refusals, endings, egress *prometheus.Desc
}

func newCollector(dir string) collector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("bellglass_"+name, help, labels, nil)
	}
	return collector{
		dir:       dir,
		sandboxes: describe("sandboxes", "Sandboxes that exist now. A pod is one."),
		starts:    describe("sandbox_start_seconds", "Time that the shim took to create and start a sandbox."),
		refusals:  describe("refusals_total", "Refused creates, execs and updates, once for each rule that refused.", "rule"),
		endings:   describe("endings_total", "Containers and execs that have ended.", "process", "reason"),
		egress:    describe("egress_verdicts_total", "Verdicts of the gateway on lookups, connections and requests.", "verdict", "rule"),
	}
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.sandboxes, c.starts, c.refusals, c.endings, c.egress} {
		out <- desc
	}
}

// Collect fails the scrape where it cannot read: a zero would pass for a reset.
func (c collector) Collect(out chan<- prometheus.Metric) {
	running, err := tally.Sandboxes(c.dir)
	var counts map[tally.Series]uint64
	if err == nil {
		counts, err = tally.Read(c.dir)
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.sandboxes, err)
		return
	}
	out <- prometheus.MustNewConstMetric(c.sandboxes, prometheus.GaugeValue, float64(running))
	out <- c.startTimes(counts)
	for series, count := range counts {
		switch series.Kind {
		case tally.Refusals:
			out <- counter(c.refusals, count, series.First)
		case tally.Endings:
			out <- counter(c.endings, count, series.First, series.Second)
		case tally.Egress:
			out <- counter(c.egress, count, series.First, series.Second)
		}
	}
}

func counter(desc *prometheus.Desc, count uint64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, prometheus.CounterValue, float64(count), labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

func (c collector) startTimes(counts map[tally.Series]uint64) prometheus.Metric {
	var within uint64
	buckets := map[float64]uint64{}
	for _, millis := range tally.StartBounds {
		within += counts[tally.StartsWithin(millis)]
		buckets[float64(millis)/1e3] = within
	}
	slower, micros := counts[tally.Series{Kind: tally.Starts}], counts[tally.Series{Kind: tally.StartMicros}]
	return prometheus.MustNewConstHistogram(c.starts, within+slower, float64(micros)/1e6, buckets)
}

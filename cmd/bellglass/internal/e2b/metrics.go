package e2b

import "github.com/prometheus/client_golang/prometheus"

// gauges add to the machine's metrics what only the server knows.
func (s *server) gauges() []prometheus.Collector {
	gauge := func(name, help string, count func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "bellglass_serve_" + name, Help: help}, func() float64 { return float64(count()) })
	}
	return []prometheus.Collector{
		gauge("sandboxes", "Sandboxes that callers have, paused ones included.", func() int { return len(s.all()) }),
		gauge("spares", "Booted sandboxes that wait in the pools.", func() int { return int(s.waiting.Load()) }),
	}
}

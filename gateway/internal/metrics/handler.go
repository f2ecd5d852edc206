package metrics

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// maxScrapes bounds the scrapes under way. One more is answered with status 503.
const maxScrapes = 4

// Handler serves /metrics, and calls sample once for each scrape.
func Handler(sample func() Sample) http.Handler {
	c := collector{sample: sample, metrics: table()}
	for _, m := range c.metrics {
		c.descriptions = append(c.descriptions, prometheus.NewDesc(prefix+m.name, m.help, strings.Fields(m.labels), nil))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		// One series that cannot be written must not hide the rest.
		ErrorHandling: promhttp.ContinueOnError,
		// A compressor holds about a megabyte, many times the size of the response.
		DisableCompression: true,
	})
}

type collector struct {
	sample       func() Sample
	metrics      []metric
	descriptions []*prometheus.Desc // in the order of metrics
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range c.descriptions {
		out <- description
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := c.sample()
	for i, m := range c.metrics {
		m.read(&s, func(value float64, labels ...string) {
			for j, label := range labels {
				labels[j] = strings.ToValidUTF8(label, "?") // a socket's path may hold any bytes
			}
			out <- prometheus.MustNewConstMetric(c.descriptions[i], m.kind(), value, labels...)
		})
	}
}

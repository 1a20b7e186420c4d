package serve

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are those that outlast a model. No client chooses the value of a label, so they do not grow.
type metrics struct {
	handler                http.Handler
	requests, reloads      *prometheus.CounterVec
	succeeded              prometheus.Counter // of requests, kept since finding it by its label allocates
	rows, connectionErrors prometheus.Counter
	seconds                prometheus.Histogram
	version, loaded, stale prometheus.Gauge
}

func newMetrics(name string, watched prometheus.Collector) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	labels := prometheus.Labels{"model": strings.ToValidUTF8(name, "\uFFFD")}
	labelled := prometheus.WrapRegistererWith(labels, registry)
	labelled.MustRegister(watched)
	own := promauto.With(labelled)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return own.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge {
		return own.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &metrics{
		handler:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: counter("covey_requests_total", "Requests for predictions, by status.", "code"),
		reloads:  counter("covey_reloads_total", "Changes of the model file, by result.", "result"),
		rows:     counter("covey_predictions_total", "Rows answered.").With(nil),
		connectionErrors: counter("covey_connection_errors_total", "Failed handshakes and other faults below HTTP.").
			With(nil),
		version: gauge("covey_model_version", "Models loaded since the start."),
		loaded:  gauge("covey_model_loaded_timestamp_seconds", "When the model in service was loaded."),
		stale:   gauge("covey_model_stale", "1 while the model file is refused and an older model is served."),
		seconds: own.NewHistogram(prometheus.HistogramOpts{
			Name: "covey_request_duration_seconds", Help: "Time to read and score a request for predictions.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 2, 20),
		}),
	}
	// These are 0, not absent, until they happen, so that a rate sees the first.
	m.succeeded = m.requests.WithLabelValues("200")
	m.reloads.WithLabelValues("loaded")
	m.reloads.WithLabelValues("refused")
	return m
}

func (m *metrics) inService(version int) {
	m.version.Set(float64(version))
	m.loaded.SetToCurrentTime()
	m.stale.Set(0)
}

func (m *metrics) answered(status, rows int, took time.Duration) {
	if status == http.StatusOK {
		m.succeeded.Inc()
	} else {
		m.requests.WithLabelValues(strconv.Itoa(status)).Inc()
	}
	m.rows.Add(float64(rows))
	m.seconds.Observe(took.Seconds())
}

package serve

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/covey-ml/covey/internal/model/drift"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	watchedRows = describe("covey_watched_rows_total", "Rows read for drift and unknown keys since the model was loaded.")
	unknownKeys = describe("covey_unknown_keys_total",
		"Values in those rows under a key that training did not have.", "key")
	drifted = describe("covey_drift", "1 while the latest rows are unlike training, by much and beyond chance.",
		"column", "kind")
	observed = describe("covey_drift_observed", "The share that moved most in the latest rows, or their mean score.",
		"column", "kind")
	expected = describe("covey_drift_expected", "The same in training.", "column", "kind")
)

// watchCollector has the metrics of the version in service. They change with it, so it describes none beforehand.
type watchCollector struct{ server *Server }

func (watchCollector) Describe(chan<- *prometheus.Desc) {}

func (c watchCollector) Collect(metrics chan<- prometheus.Metric) {
	w := c.server.current.Load().watch
	if w == nil {
		return
	}
	w.scores.Collect(metrics)
	w.mu.Lock()
	rows, unknown := w.rows, maps.Clone(w.unknown)
	var news, checks []drift.Check
	if w.window != nil {
		news, checks = w.window.Look(), w.window.Checks()
	}
	w.mu.Unlock()
	for _, warning := range drift.Warnings(news) {
		w.warn(warning)
	}
	metrics <- prometheus.MustNewConstMetric(watchedRows, prometheus.CounterValue, float64(rows))
	for key, count := range unknown {
		metrics <- prometheus.MustNewConstMetric(unknownKeys, prometheus.CounterValue, float64(count), key)
	}
	for _, check := range fewest(checks) {
		moved := 0.0
		if check.Moved {
			moved = 1
		}
		for desc, value := range map[*prometheus.Desc]float64{drifted: moved, observed: check.Now, expected: check.Training} {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value,
				strings.ToValidUTF8(check.Column, "\uFFFD"), string(check.Kind))
		}
	}
}

// fewest bounds the checks of a very wide model. It keeps those of the scores and those that have moved first.
func fewest(checks []drift.Check) []drift.Check {
	const most = 1000
	rank := func(c drift.Check) int { return slices.Index([]bool{c.Kind == drift.Scores, c.Moved, true}, true) }
	slices.SortStableFunc(checks, func(a, b drift.Check) int { return rank(a) - rank(b) })
	return checks[:min(len(checks), most)]
}

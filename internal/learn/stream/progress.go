package stream

import (
	"math"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/score"
)

// progress is how far a run has come, and how well its rows were scored before they were learned.
type progress struct {
	Rows    int64   `json:"rows"`    // that readers yielded
	Learned int64   `json:"learned"` // those with weight
	Cells   int64   `json:"cells"`
	Evicted int64   `json:"evicted"`
	Digest  uint64  `json:"digest"` // of the rows, if there are checkpoints
	Loss    float64 `json:"loss"`
	Weight  float64 `json:"weight"`
	Order   order   `json:"order"`
	// First is the intercept that the run began with.
	First online.Intercept `json:"first"`
}

// order is how the labels follow each other.
type order struct {
	Last  float64 `json:"last"`
	Sum   float64 `json:"sum"`
	Rises int64   `json:"rises"`
	Falls int64   `json:"falls"`
}

// isSorted reports whether numbers only rise or only fall, or two classes come in runs far longer than by chance.
func (o order) isSorted(rows int64, classes bool) bool {
	const many, longer = 1000, 200
	changes := o.Rises + o.Falls
	if !classes {
		return rows >= many && changes > 0 && min(o.Rises, o.Falls) == 0
	}
	byChance := 2 * o.Sum * (1 - o.Sum/float64(rows))
	return float64(changes)*longer < byChance || changes == 1 && byChance >= 40
}

// measure adds the rows whose scores are in t.scores, from a row of a batch on.
func (t *training) measure(r *online.Rows, from int) {
	labels, weights, order := r.Labels[from:], r.Weights[from:], &t.Order
	for i, value := range t.meter.losses(t.setup.Settings.Loss, t.scores, labels) {
		if weights[i] == 0 {
			continue
		}
		y, weighted := labels[i], float64(float64(value)*weights[i])
		t.Loss, t.setup.Loss, t.Weight = t.Loss+weighted, t.setup.Loss+weighted, t.Weight+weights[i]
		if t.Learned == 0 {
			order.Last = y
		}
		order.Rises += int64(math.Float64bits(order.Last-y) >> 63)
		order.Falls += int64(math.Float64bits(y-order.Last) >> 63)
		order.Last, order.Sum = y, order.Sum+y
		t.Learned++
		t.latest.add(scored{t.scores[i], y, weights[i]})
	}
}

// lossMeter has the buffers for computing losses.
type lossMeter struct{ values, scores, curvatures, labels []float32 }

func (m *lossMeter) losses(l loss.Loss, scores, labels []float64) []float32 {
	m.scores, m.labels = m.scores[:0], m.labels[:0]
	for i, score := range scores {
		y := labels[i]
		if l.Kind.Residual() {
			score, y = score-y, 0
		} else if l.Kind.Binary() {
			y = float64(2*y) - 1
		}
		m.scores, m.labels = append(m.scores, float32(score)), append(m.labels, float32(y))
	}
	m.values, m.curvatures = append(m.values[:0], m.scores...), append(m.curvatures[:0], m.scores...)
	l.Gradients(m.values, [][]float32{m.scores}, [][]float32{m.curvatures}, m.labels)
	return m.values
}

// latest is the last rows, as they were scored before they were learned.
type latest struct {
	rows  []scored
	added int
}

type scored struct{ score, label, weight float64 }

const maxLatest = 1 << 16

func (l *latest) add(row scored) {
	if l.added < maxLatest {
		l.rows = append(l.rows, row)
	}
	l.rows[l.added%maxLatest] = row
	l.added++
}

// last returns the last of so many parts of the rows, or as many as are kept.
func (l *latest) last(parts int) []scored {
	rows := make([]scored, min(l.added/parts, len(l.rows)))
	for i := range rows {
		rows[i] = l.rows[(l.added-len(rows)+i)%maxLatest]
	}
	return rows
}

// report returns the metrics of some rows, or nil if they are too few.
func report(rows []scored, m *model.Model, spread float64) *metric.Report {
	if len(rows) < learn.MinValidated {
		return nil
	}
	spec := score.MetricSpec(m)
	metrics := metric.New(spec)
	for _, row := range rows {
		if spec.ClassWeights != nil {
			row.weight /= spec.ClassWeights[int(row.label)]
		}
		featurize.Record(metrics, m.Loss, []float64{row.score * spread}, row.label*spread, row.weight)
	}
	return new(metrics.Report())
}

// sampleImportance adds some rows to what each column adds to the scores. Later rows count more.
func (t *training) sampleImportance(e *encoder, row int) {
	const all, every = 2048, 256
	weight := float64(t.setup.Rows)
	if t.setup.Rows > all {
		if t.setup.Rows%every != 0 {
			return
		}
		weight *= every
	}
	t.setup.Sampled += weight
	leads := t.leads[:0]
	for entry := e.Starts[row]; entry < e.Starts[row+1]; entry++ {
		if w, _, isNamed := t.learner.Feature(e.Prints[entry]); isNamed {
			term := e.termOf(entry)
			term.lead.added += float64(w * kernel.Values[float32](e.Values).At(int(entry)))
			leads = append(leads, term.lead)
		}
	}
	for _, lead := range leads {
		lead.Sum += float64(weight * lead.added)
		lead.Squares += float64(weight * lead.added * lead.added)
		lead.added = 0
	}
	t.leads = leads
}

package serve

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/drift"
)

// watch compares the rows that one version scores with those of its training. It reads every row while they are few,
// and a random share of them when there are more than watchedRate a second, or reading takes watchedShare of the time.
// A nil one does nothing.
type watch struct {
	model  *model.Model
	warn   func(message string)
	scores prometheus.Histogram      // of every row
	stride atomic.Int64              // one of so many rows is read
	paced  atomic.Pointer[time.Time] // when that was last judged

	lastRows atomic.Int64 // of the last request

	mu        sync.Mutex
	reader    *model.Reader
	reference *drift.Reference // nil if the model has no profile
	window    *drift.Window
	rows      int64
	unknown   map[string]int64 // by key
	pacedRows int              // read since the stride was judged
	spent     time.Duration    // on those
}

const (
	watchedRate, watchedShare = 500, 0.02
	// A client chooses its keys, so their number and length are bounded.
	maxUnknownKeys, maxKeyBytes = 50, 64
	otherKeys                   = "(other)"
)

func newWatch(m *model.Model, warn func(string)) *watch {
	w := &watch{model: m, warn: warn, reader: m.NewReader(), reference: m.Reference(), unknown: map[string]int64{}}
	if w.reference != nil {
		w.window = w.reference.NewWindow()
	}
	w.scores = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "covey_score", Buckets: scoreBuckets(m),
		Help: "Predicted numbers, or probabilities of the positive or the predicted class, since the model was loaded.",
	})
	w.stride.Store(1)
	w.paced.Store(new(time.Now()))
	return w
}

// scoreBuckets returns fixed ones for probabilities, and for numbers about the tenths of training.
func scoreBuckets(m *model.Model) []float64 {
	switch {
	case m.Task().Classifies():
		return []float64{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}
	case m.Profile != nil && m.Profile.Scores != nil:
		return m.Profile.Scores.Values.Edges
	}
	return append([]float64{-1000, -1, 0}, prometheus.ExponentialBuckets(0.001, 10, 13)...)
}

// picker says which rows of a request are read.
type picker struct {
	skip, stride int64
	standsFor    float64
}

// begin returns that of a request. Candidates that share a context are not independent, so at most one is read.
func (w *watch) begin(q *request) picker {
	if w == nil {
		return picker{skip: math.MaxInt64}
	}
	stride := w.stride.Load()
	if stride > 1 && time.Since(*w.paced.Load()) > 5*time.Second { // a burst has ended
		stride = 1
	}
	p := picker{rand.Int64N(stride), stride, float64(stride)}
	if q.context != nil {
		if p.stride = math.MaxInt64; p.skip > 0 {
			p.skip = math.MaxInt64
		} else {
			p.skip = rand.Int64N(max(w.lastRows.Load(), 1)) // as counting this one's would take long
		}
	}
	return p
}

func (p *picker) takes() bool {
	if p.skip--; p.skip >= 0 {
		return false
	}
	p.skip = p.stride - 1
	return true
}

// add reads a row that has been scored.
func (w *watch) add(row, context map[string]any, p model.Prediction, standsFor float64) {
	if size(row)+size(context) > table.MaxSampledRow {
		return
	}
	for _, message := range w.count(row, context, p, standsFor) {
		w.warn(message)
	}
}

func (w *watch) count(row, context map[string]any, p model.Prediction, standsFor float64) (news []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rows++
	defer w.pace(time.Now())
	err := w.reader.Values(row, context, func(key string) {
		if message := w.countUnknown(key); message != "" {
			news = append(news, message)
		}
	})
	if err != nil || w.reference == nil {
		return news
	}
	w.reference.Count(w.window.Latest, w.reader.Row, standsFor)
	w.reference.CountScore(w.window.Latest, p.Watched())
	if w.window.Due() {
		news = append(news, drift.Warnings(w.window.Look())...)
	}
	return news
}

// pace sets the stride by how fast rows have been read. The last was begun at some time.
func (w *watch) pace(begun time.Time) {
	const every, longest = 256, 1 << 16
	now := time.Now()
	w.pacedRows, w.spent = w.pacedRows+1, w.spent+now.Sub(begun)
	elapsed := max(now.Sub(*w.paced.Load()).Seconds(), 1e-6)
	if w.pacedRows < every && elapsed < 1 {
		return
	}
	excess := max(float64(w.pacedRows)/watchedRate, w.spent.Seconds()/watchedShare) / elapsed
	w.stride.Store(int64(max(1, min(math.Round(float64(w.stride.Load())*min(excess, 8)), longest))))
	w.paced.Store(new(now))
	w.pacedRows, w.spent = 0, 0
}

// size returns about the bytes of a decoded value.
func size(value any) (bytes int) {
	switch value := value.(type) {
	case string:
		return len(value)
	case []any:
		for _, element := range value {
			bytes += size(element)
		}
	case map[string]any:
		for _, member := range value {
			bytes += size(member)
		}
	}
	return bytes + 8
}

// answered takes the scores of a request.
func (w *watch) answered(scores []float64) {
	if w == nil {
		return
	}
	w.lastRows.Store(int64(len(scores)))
	for _, score := range scores {
		w.scores.Observe(score)
	}
}

// countUnknown returns a warning for a key that is new.
func (w *watch) countUnknown(key string) (warning string) {
	key = strings.ToValidUTF8(key[:min(len(key), maxKeyBytes)], "")
	if w.unknown[key] == 0 && len(w.unknown) >= maxUnknownKeys {
		if key = otherKeys; w.unknown[key] == 0 {
			warning = fmt.Sprintf("rows have over %d keys that training did not; no more are named", maxUnknownKeys)
		}
	} else if w.unknown[key] == 0 {
		warning = fmt.Sprintf("rows have the key %s, which training did not, so it is ignored", table.Quote(key))
	}
	w.unknown[strings.Clone(key)]++
	return warning
}

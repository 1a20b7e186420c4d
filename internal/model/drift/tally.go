package drift

import (
	"math"

	"github.com/covey-ml/covey/internal/feature"
)

// Reference is a profile that is ready to be compared with. It is safe for concurrent use.
type Reference struct {
	profile *Profile
	classes []string
	columns []reference
	scores  int // where a tally has the sums of the scores
	size    int // of a tally
	tests   int
}

// reference is one column's, with where a tally has its counts.
type reference struct {
	*Column
	source
	places map[string]int // of Values

	filled, unseen, numbers, values int
	keyNumbers                      []int // by value
}

// NewReference prepares the profile of a model with a pipeline and classes.
func NewReference(p *Profile, pipeline *feature.Pipeline, classes []string) *Reference {
	r := &Reference{profile: p, classes: classes}
	take := func(n int) int {
		r.size += n
		return r.size - n
	}
	bins := func(h *Histogram) int {
		if h == nil {
			return 0
		}
		return len(h.Counts)
	}
	for i, s := range sourcesOf(pipeline) {
		c := reference{Column: &p.Columns[i], source: s, places: map[string]int{}}
		c.filled, c.unseen, c.numbers, c.values = take(1), take(1), take(bins(c.Numbers)), take(len(c.Values))
		for place, v := range c.Values {
			c.places[v.Key], c.keyNumbers = place, append(c.keyNumbers, take(bins(v.Numbers)))
		}
		r.columns = append(r.columns, c)
	}
	if p.Scores != nil {
		r.scores = take(len(p.Scores.Means))
	}
	r.tests = r.size + 2*len(r.columns)
	return r
}

// Tally counts what some rows had.
type Tally struct {
	Rows  float64 // that were counted
	Total float64 // that they stand for

	scored float64
	counts []float64
}

// NewTally returns one of no rows.
func (r *Reference) NewTally() *Tally { return &Tally{counts: make([]float64, r.size)} }

// Merge adds another tally's rows.
func (t *Tally) Merge(other *Tally) {
	t.Rows, t.Total, t.scored = t.Rows+other.Rows, t.Total+other.Total, t.scored+other.scored
	for i, count := range other.counts {
		t.counts[i] += count
	}
}

// Reset forgets the rows.
func (t *Tally) Reset() {
	clear(t.counts)
	t.Rows, t.Total, t.scored = 0, 0, 0
}

// Count adds a row that stands for so many.
func (r *Reference) Count(t *Tally, row *feature.Row, standsFor float64) {
	t.Rows, t.Total = t.Rows+1, t.Total+standsFor
	for _, i := range row.Given() {
		if values := row.Values(i); len(values) > 0 {
			r.columns[i].count(t.counts, row, values)
		}
	}
}

func (c *reference) count(counts []float64, row *feature.Row, values []feature.Value) {
	var keys, unseen float64
	var met uint64 // a row counts once for a value
	number := c.read(row, values, func(key feature.Key) {
		keys++
		place, named := c.places[string(key.Text)]
		if !named && !c.isKnown(key.Text) {
			unseen++
		}
		if !named || met>>place&1 == 1 {
			return
		}
		met |= 1 << place
		counts[c.values+place]++
		if h := c.Values[place].Numbers; h != nil {
			counts[c.keyNumbers[place]+h.bin(keyNumber(key))]++
		}
	})
	counts[c.filled]++
	counts[c.unseen] += unseen / max(keys, 1)
	if c.Numbers != nil && !math.IsNaN(number) {
		counts[c.numbers+c.Numbers.bin(number)]++
	}
}

// CountScore adds the prediction for a row.
func (r *Reference) CountScore(t *Tally, p Prediction) {
	scores := r.profile.Scores
	if scores == nil {
		return
	}
	t.scored++
	for i, m := range scores.Means {
		t.counts[r.scores+i] += scores.clip(p.of(m.Class))
	}
}

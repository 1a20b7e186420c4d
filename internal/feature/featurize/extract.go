package featurize

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature"
)

// Fitted is a model's weights in the user's units, with a pipeline of only the features they need.
type Fitted struct {
	Pipeline   *feature.Pipeline
	Intercepts []float64 // by output
	Weights    []float64 // by feature, then output
	// Importance is, by term, the standard deviation over the training rows of what the term's
	// column adds to the score. It stands with the first of the column's terms.
	Importance []float64
}

// Extract takes a solver's weights for the terms that uses accepts.
func (d *Design) Extract(t *Target, weights []float64, uses func(*feature.Term) bool) *Fitted {
	outputs, features := t.Loss.Outputs, d.Matrix.Features()
	f := &Fitted{Pipeline: new(feature.Pipeline)}
	for k := range outputs {
		f.Intercepts = append(f.Intercepts, (weights[k*features]-d.Offset(weights[k*features:]))*t.Spread+t.Center) // exact before the addition
	}
	terms := slices.DeleteFunc(slices.Clone(d.terms), func(term *termData) bool { return !uses(term.Term) })
	kept, values := make([]*feature.Term, len(terms)), make([][]float64, len(terms))
	d.env.Workers.For(len(terms), func(_, i int) { kept[i], values[i] = d.prune(terms[i], t, weights) })
	f.Weights = slices.Concat(values...)
	for _, own := range values {
		spill.Free(d.options.Pager, own)
	}
	importance := d.importance(outputs, weights)
	f.Pipeline.Adopt(d.Pipeline, kept)
	for _, term := range terms {
		f.Importance = append(f.Importance, importance[term]*t.Spread)
	}
	return f
}

// ExtendLines lets the lines that explain much of a number go on further, the less of its variance the model
// leaves unexplained. An exact line has no end.
func (f *Fitted) ExtendLines(t *Target, unexplained float64) {
	const steep, reach, endless = 0.25, 0.1, 100
	widths := reach / unexplained
	for _, term := range f.Pipeline.Terms {
		line := &term.Parts[0]
		if line.Clip == nil || term.Keys.Len() == 0 || math.Abs(f.Weights[term.First]) < steep*t.Spread || !(widths > 1) {
			continue
		}
		low, high := line.Clip[0], line.Clip[1]
		further := float64((high/3 - low/3) * math.Floor(widths-1)) // the clip is three widths long
		line.Clip = []float64{low - further, high + further}
		if widths > endless || math.IsInf(line.Clip[1]-line.Clip[0], 0) {
			line.Clip = nil
		}
	}
}

// prune returns a term with only the keys that have a weight, and those weights.
func (d *Design) prune(term *termData, t *Target, weights []float64) (*feature.Term, []float64) {
	pager := d.options.Pager
	ids := spill.Make[uint32](pager, len(term.weights))[:0]
	defer spill.Free(pager, ids)
	var values []float64
	covered, fringe := 0.0, d.fringe(term)
	row := make([]float64, t.Loss.Outputs)
	for j, weight := range term.weights {
		for k := range row {
			row[k] = weights[k*d.Matrix.Features()+int(term.slots[j])] * d.Matrix.Scales[term.slots[j]] * t.Spread
		}
		if slices.ContainsFunc(row, func(w float64) bool { return w != 0 }) {
			if len(values) == cap(values) {
				defer spill.Free(pager, values)
				values = spill.Grow(pager, values, len(row)*min(len(ids)+64, len(term.weights)-j))
			}
			ids, values = append(ids, uint32(j)), append(values, row...)
			if weight > fringe {
				covered += weight
			}
		}
	}
	return &feature.Term{
		Parts: term.Parts, Keys: term.Keys.Select(ids, nil),
		Coverage: term.coverage(covered), Density: term.total / d.mass,
	}, values
}

// fringe returns the weight up to which a key adds nothing to its term's coverage. With one row less it would not have
// been kept, just as new rows' rare keys have not.
func (d *Design) fringe(t *termData) float64 {
	const few = 10 // rows; a rarest key with more is not at the limit of what is kept
	row, least := d.mass/float64(d.Live), max(d.options.MinCount, 1)
	if d.needsTwoRows() {
		least = 2
	}
	if len(t.weights) > 0 {
		if rarest := slices.Min(t.weights) / row; rarest <= few {
			least = max(least, rarest)
		}
	}
	return (least + 0.5) * row
}

// coverage is feature.Term.Coverage, given what the keys add to it.
func (t *termData) coverage(covered float64) float64 {
	return covered / max(t.total, math.SmallestNonzeroFloat64)
}

// importance is exact for a one-hot group, and takes overlapping features as independent.
func (d *Design) importance(outputs int, weights []float64) map[*termData]float64 {
	deviations := make([]float64, len(d.columns))
	d.env.Workers.For(len(d.columns), func(_, i int) {
		variance := 0.0
		for k := range outputs {
			variance += d.columns[i].variance(weights[k*d.Matrix.Features():], d.mass)
		}
		deviations[i] = math.Sqrt(max(variance, 0) / float64(outputs))
	})
	result := map[*termData]float64{}
	for i, c := range d.columns {
		result[c.terms[0]] = deviations[i]
	}
	return result
}

func (c *codedColumn) variance(weights []float64, mass float64) (variance float64) {
	rest := slices.Clone(c.terms)
	for _, f := range c.oneHot {
		var mean, square float64
		for code, weight := range f.weights {
			score := 0.0
			for l := range f.layers {
				if j, value := f.layers[l].At(code); j >= 0 {
					score += float64(weights[f.terms[l].slots[j]] * value)
				}
			}
			mean, square = mean+score*weight/mass, square+score*score*weight/mass
		}
		variance += square - float64(mean*mean)
		rest = slices.DeleteFunc(rest, func(t *termData) bool { return slices.Contains(f.terms, t) })
	}
	for _, t := range rest {
		for j, weight := range t.weights {
			w, spread := weights[t.slots[j]], (mass-weight)/mass*weight/mass
			if t.variances != nil {
				spread = t.variances[j]
			}
			variance += float64(w * w * spread)
		}
	}
	return variance
}

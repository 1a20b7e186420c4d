package report

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/feature"
)

// curve is a number's effect in a linear model: the sum of its terms.
type curve struct {
	model linearModel
	terms []*feature.Term
	keys  []map[string]int // each term's features
	knots []float64        // rising: the ends of the chart, and every place where a step may be
	exact []float64        // the values with a weight of their own
	// few says that training met so few values that each has a bin, and that all but the lowest are edges.
	few bool
}

// newCurve returns nil if the terms have too few steps for a curve, or say nothing of the number's range.
func newCurve(m linearModel, terms []*feature.Term) *curve {
	c := &curve{model: m, terms: terms}
	has := func(op feature.Op) bool {
		return slices.ContainsFunc(terms, func(t *feature.Term) bool { return t.Parts[0].Op == op })
	}
	for _, t := range terms {
		part, keys := t.Parts[0], map[string]int{}
		c.knots = append(c.knots, part.Edges...)
		for i := range t.Keys.Len() {
			keys[string(t.Keys.At(i))] = t.First + i
			var bits [8]byte // the key of Log2 is a number's first bits, and that of Exact all of them
			copy(bits[:], t.Keys.At(i))
			x := math.Float64frombits(binary.BigEndian.Uint64(bits[:]))
			if part.Op == feature.Log2 {
				x = math.Float64frombits(math.Float64bits(x) << 4) // twelve bits, kept in sixteen
				c.knots = append(c.knots, x, 2*x)
			}
			if part.Op == feature.Exact || part.Op == feature.Log2 && x == 0 {
				c.exact = append(c.exact, x)
			}
		}
		c.keys = append(c.keys, keys)
	}
	slices.Sort(c.knots)
	slices.Sort(c.exact)
	c.knots = slices.Compact(c.knots)
	if len(c.knots) < 2 {
		return nil
	}
	if has(feature.Bins) {
		column := m.Pipeline.Columns[terms[0].Parts[0].Column]
		c.few = !has(feature.Exact) && edgesAreValues(column, c.knots)
		c.addOuterBins(column.Range)
	}
	if slices.ContainsFunc(c.knots, func(x float64) bool { return !(math.Abs(x) <= math.MaxFloat64) }) {
		return nil
	}
	return c
}

// edgesAreValues reports whether they are for a column of few values. Since format version 2 edges lie
// between values, unless those are consecutive integers.
func edgesAreValues(c *feature.Column, edges []float64) bool {
	if c.Version == 0 {
		return true
	}
	lowest := edges[0] - 1
	integers := !c.Single && !slices.ContainsFunc(edges, func(x float64) bool { return x != math.Trunc(x) })
	return integers && slices.Equal(c.Range, []float64{lowest, lowest + float64(len(edges))})
}

// addOuterBins gives the two bins without an end the median width of the others, within the range of
// training if that is known, or the width which their known values need.
func (c *curve) addOuterBins(known []float64) {
	last := len(c.knots) - 1
	widths := make([]float64, last)
	for i := range widths {
		widths[i] = c.knots[i+1] - c.knots[i]
	}
	slices.Sort(widths)
	from, to := c.knots[0]-widths[last/2], c.knots[last]+widths[last/2]
	if c.knots[0] > 0 {
		from = max(from, 0)
	}
	if len(known) == 2 && known[0] < c.knots[0] {
		from = max(from, known[0])
	}
	if len(known) == 2 && known[1] > c.knots[last] {
		to = min(to, known[1])
	}
	if len(c.exact) > 0 {
		from, to = min(from, c.exact[0]), max(to, c.exact[len(c.exact)-1])
	}
	c.knots = slices.Compact(slices.Concat([]float64{from}, c.knots, []float64{to}))
}

// at returns the effects of x. The bins are those of within, so that a step can be drawn up to its
// edge. A weight for that very value counts only with own.
func (c *curve) at(x, within float64, own bool) []float64 {
	total := make([]float64, c.outputs())
	for i, t := range c.terms {
		part, value := &t.Parts[0], feature.Value{Number: within}
		if part.Op == feature.Linear {
			value.Number = x
		}
		key, featureValue := part.Key(c.model.Pipeline.Columns[part.Column], &value, nil)
		if j, has := c.keys[i][string(key)]; has && (own || part.Op != feature.Exact) {
			for k, effect := range effectsOf(c.model, j) {
				total[k] += effect * featureValue
			}
		}
	}
	return total
}

func (c *curve) outputs() int {
	if c.model.Loss.Outputs == 2 {
		return 1
	}
	return c.model.Loss.Outputs
}

// trace returns each output's effects at some values, in the bins of others.
func (c *curve) trace(xs, within []float64, own bool) [][]point {
	traces := make([][]point, c.outputs())
	for i, x := range xs {
		for k, y := range c.at(x, within[i], own) {
			traces[k] = append(traces[k], point{X: x, Y: y})
		}
	}
	return traces
}

func (c *curve) card(name string) card {
	const maxDots = 1000
	result := card{Title: name, Plot: &plot{X: numberAxis(name, c.knots), Y: axis{Title: "effect", Include: []float64{0}}}}
	var ends, middles, marked []float64
	for i := 1; i < len(c.knots); i++ {
		middle := c.knots[i-1]/2 + c.knots[i]/2
		ends, middles = append(ends, c.knots[i-1], c.knots[i]), append(middles, middle, middle)
	}
	every, dot := 1+len(c.exact)/maxDots, specks
	for i := 0; i < len(c.exact); i += every {
		marked = append(marked, c.exact[i])
	}
	switch {
	case c.few: // what the model would do between the values is of no interest
		marked, dot = c.knots[:len(c.knots)-1], dots
		ends, middles, result.Caption = marked, marked, "Dots are the values met in training; the first stands for the lowest."
	case every > 1:
		result.Caption = fmt.Sprintf("Dots are one in %d of the values with a weight of their own.", every)
	case len(marked) > 0:
		result.Caption = "Dots are values with a weight of their own."
	}
	lines, marks := c.trace(ends, middles, false), c.trace(marked, marked, true)
	for colour, k := range widest(lines) {
		class := ""
		if c.outputs() > 1 {
			class = c.model.Label.Classes[k]
		}
		result.Plot.add("", dot, colour, marks[k]...)
		result.Plot.add(class, line, colour, lines[k]...)
	}
	result.Caption += curveRemarks(result.Plot.X, c.outputs())
	return result
}

// numberAxis spaces the knots evenly if most of them would otherwise crowd together.
func numberAxis(name string, knots []float64) axis {
	last := len(knots) - 1
	if last >= 4 && knots[last*3/4]-knots[last/4] < (knots[last]-knots[0])/6 {
		return axis{Title: name, Knots: knots}
	}
	return axis{Title: name, Whole: !slices.ContainsFunc(knots, func(x float64) bool { return x != math.Trunc(x) })}
}

func curveRemarks(x axis, outputs int) (remarks string) {
	if x.Knots != nil {
		remarks = " The axis is uneven: it gives each bin the same width."
	}
	if outputs > maxCurves {
		remarks += fmt.Sprintf(" These are the %d classes that change most.", maxCurves)
	}
	return remarks
}

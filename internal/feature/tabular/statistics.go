package tabular

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/histogram"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// statistics sums the labels of one term after another, by code and fold.
type statistics struct {
	*Table
	target  *featurize.Target
	weights matrix.Floats

	scales *[3]kernel.Scale // of weights, of weighted outcomes, and of their weighted squares
	term   *Term
	class  int
	byFold [][Folds]tally // by code
	totals []tally        // by code
	// mean is that of all rows. A key's mean is drawn towards it as if by rows of the weight smoothing.
	mean, smoothing float64
	rowWeight       float64
}

// tally is the weight of some rows and the weighted sum of their outcomes, each in its scale's units, and their number.
type tally struct{ weight, sum, rows int64 }

func (t tally) plus(o tally) tally { return tally{t.weight + o.weight, t.sum + o.sum, t.rows + o.rows} }

func (t tally) minus(o tally) tally { return t.plus(tally{-o.weight, -o.sum, -o.rows}) }

// binner returns the bin of a code for a row of a fold.
type binner func(code uint32, fold uint8) uint8

// complete sets an input's bins, and returns those of the training rows, or nil if they are the codes.
func (s *statistics) complete(ctx context.Context, in *feature.Input, term *Term) (binner, error) {
	byCode := func(code uint32, _ uint8) uint8 { return in.Bins[code] }
	switch {
	case in.Statistic == feature.Place:
		in.Bins = make([]uint8, len(term.Rows))
		for code := range in.Bins {
			in.Bins[code] = uint8(code)
		}
		return nil, nil
	case in.Statistic == feature.Rank && in.Bins != nil:
		return byCode, nil
	case s.term != term || s.class != in.Class && in.Statistic != feature.Count:
		if err := s.sum(ctx, term, in.Class); err != nil {
			return nil, err
		}
	}
	in.Bins = make([]uint8, len(term.Rows))
	if in.Statistic == feature.Rank {
		s.rank(in.Bins)
		return byCode, nil
	}
	binOf := s.countBin
	if in.Statistic == feature.Mean {
		if in.Edges == nil {
			in.Edges = s.meanEdges()
		}
		binOf = func(e evidence) uint8 { return 1 + edgesUpTo(in.Edges, s.shrunk(e)) }
	}
	s.totals[0], s.byFold[0] = tally{}, [Folds]tally{} // a missing value is like a new one
	// A model has no key for too few rows, so the trees must not learn to rely on so few.
	least, before := max(float64(s.LeastRows()), 1), s.recall()
	known := func(code uint32, t tally) evidence {
		e := s.evidence(t)
		if before != nil && !s.Repeats { // else the earlier rows may have a row's own label
			e = e.plus(before[code])
		}
		if e.rows < least {
			return evidence{}
		}
		return e
	}
	for code, total := range s.totals {
		e := known(uint32(code), total)
		if before != nil && e.rows == 0 {
			e = before[code]
		}
		in.Bins[code] = binOf(e)
	}
	without := func(code uint32, fold uint8) uint8 {
		return binOf(known(code, s.totals[code].minus(s.byFold[code][fold])))
	}
	// A table is quicker, unless it would be larger than the rows.
	if int64(len(s.totals))*Folds > s.Set.Rows() {
		return without, nil
	}
	bins := make([][Folds]uint8, len(s.totals))
	for code := range bins {
		for fold := range uint8(Folds) {
			bins[code][fold] = without(uint32(code), fold)
		}
	}
	return func(code uint32, fold uint8) uint8 { return bins[code][fold%Folds] }, nil
}

func edgesUpTo(edges []float32, x float32) uint8 {
	at := 0
	for n := len(edges) + 1; n > 1; n -= n >> 1 {
		step := n >> 1
		if edges[at+step-1] > x {
			step = 0
		}
		at += step
	}
	return uint8(at)
}

// measure finds the scales.
func (s *statistics) measure(ctx context.Context) error {
	largest := []float32{1e-30, 1} // weight and label
	w := &s.scratch[0]
	for group := range s.Keys {
		for i, floats := range []matrix.Floats{s.weights, s.target.Labels} {
			x, err := floats.Read(group, &w.buffers[0])
			if err != nil {
				return err
			}
			largest[i] = max(largest[i], kernel.MaxAbs(x))
		}
	}
	if s.weights == nil {
		largest[0] = 1
	}
	err := comm.AllReduceMax(ctx, s.env.Ranks, largest)
	weight, label := float64(largest[0]), float64(largest[1])
	s.scales = &[3]kernel.Scale{
		kernel.NewScale(weight, s.Live), kernel.NewScale(weight*label, s.Live), kernel.NewScale(weight*label*label, s.Live),
	}
	return err
}

// sum makes the tallies of a term, and chooses the smoothing.
func (s *statistics) sum(ctx context.Context, term *Term, class int) error {
	if s.scales == nil {
		if err := s.measure(ctx); err != nil {
			return err
		}
	}
	s.term, s.class = term, class
	s.byFold = append(s.byFold[:0], make([][Folds]tally, len(term.Rows))...)
	s.totals = append(s.totals[:0], make([]tally, len(term.Rows))...)
	squares := []int64{0}
	w, square := &s.scratch[0], s.scales[2]
	for group := range s.Keys {
		codes, codesErr := s.codesOf(w, 0, term, group)
		folds, foldsErr := s.Folds[group].Bytes(&w.buffers[0])
		labels, labelsErr := s.target.Labels.Read(group, &w.buffers[1])
		weights, err := s.weights.Read(group, &w.buffers[2])
		if err := cmp.Or(ctx.Err(), codesErr, foldsErr, labelsErr, err); err != nil {
			return err
		}
		for row, code := range codes {
			weight, y := float64(kernel.Values[float32](weights).At(row)), float64(outcome(s.target, class, labels[row]))
			if weight == 0 {
				continue
			}
			t := &s.byFold[code][folds[row]]
			t.weight += s.scales[0].Fix(weight)
			t.sum += s.scales[1].Fix(float64(weight * y))
			squares[0] += square.Fix(float64(weight * y * y))
			t.rows++
		}
	}
	if err := s.env.Ranks.AllReduce(ctx, squares); err != nil {
		return err
	}
	if err := s.env.Ranks.AllReduce(ctx, kernel.View[int64](s.byFold)); err != nil {
		return err
	}
	var all tally
	for code := range s.byFold {
		for _, t := range &s.byFold[code] {
			s.totals[code] = s.totals[code].plus(t)
		}
		all = all.plus(s.totals[code])
	}
	weight, sum := s.floats(all)
	s.mean, s.rowWeight = sum/weight, weight/float64(all.rows)
	s.chooseSmoothing(weight, float64(squares[0])*square.Unit()/weight-float64(s.mean*s.mean))
	return nil
}

func (s *statistics) floats(t tally) (weight, sum float64) {
	return float64(t.weight) * s.scales[0].Unit(), float64(t.sum) * s.scales[1].Unit()
}

func (s *statistics) evidence(t tally) evidence {
	weight, sum := s.floats(t)
	return evidence{weight, sum, float64(t.rows)}
}

// chooseSmoothing takes the ratio of the variance within keys to that between them, by the method of moments.
func (s *statistics) chooseSmoothing(mass, variance float64) {
	const least, most = 1.0, 30.0
	var explained, keys, squares float64
	for _, t := range s.totals {
		if weight, sum := s.floats(t); weight > 0 {
			off := sum - float64(weight*s.mean)
			explained, keys, squares = explained+off*off/weight, keys+1, squares+float64(weight*weight)
		}
	}
	within := (float64(variance*mass) - explained) / max(mass-float64(keys*s.rowWeight), s.rowWeight)
	between := (explained - float64((keys-1)*s.rowWeight*within)) / max(mass-squares/mass, s.rowWeight)
	ratio := most
	if between > 0 && within < most*between {
		ratio = max(least, within/between)
	}
	s.smoothing = ratio * s.rowWeight
}

// shrunk returns a mean that is drawn towards that of all rows.
func (s *statistics) shrunk(e evidence) float32 {
	return float32((e.sum + float64(s.smoothing*s.mean)) / (e.weight + s.smoothing))
}

// rank numbers the codes by their means.
func (s *statistics) rank(bins []uint8) {
	order := make([]int, len(bins)-1)
	for i := range order {
		order[i] = i + 1
	}
	mean := func(code int) float32 { return s.shrunk(s.evidence(s.totals[code])) }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(mean(a), mean(b)) })
	for place, code := range order {
		bins[code] = uint8(place + 1)
	}
}

// meanEdges parts the keys' means into bins of about equal weight. An edge lies midway between two means, so that
// a key's folds seldom fall into different bins, from which a tree could tell their own labels.
func (s *statistics) meanEdges() []float32 {
	const bins = 31
	weights := map[float32]int64{}
	for _, t := range s.totals[1:] {
		if t.weight > 0 {
			weights[s.shrunk(s.evidence(t))] += t.weight
		}
	}
	var means histogram.Histogram
	for _, mean := range slices.Sorted(maps.Keys(weights)) {
		means.Buckets = append(means.Buckets, histogram.Bucket{Low: float64(mean), High: float64(mean),
			Weight: weights[mean]})
	}
	edges := []float32{}
	for _, edge := range means.Quantiles(bins) {
		edges = append(edges, float32(edge))
	}
	return edges
}

const mostCountBin = 47

// countBin has two bins for each doubling of the rows, and tree.Missing for none.
func (s *statistics) countBin(e evidence) uint8 {
	if e.weight == 0 {
		return tree.Missing
	}
	rows := max(float32(e.weight/s.rowWeight+0.5), 1)
	return uint8(min(1+(math.Float32bits(rows)-math.Float32bits(1))>>22, mostCountBin))
}

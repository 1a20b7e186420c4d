package tabular

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// The search for crosses works on a sample. For every term and every candidate it gives each row two statistics
// of the rows in other folds that share its key: their mean label, and their count. It then keeps adding the
// candidate whose statistics explain most of what a regression on all those before leaves of the label.
type search struct {
	*Table
	pool     *spill.Pool
	weights  matrix.Floats
	limit    uint32    // of the sample's keys
	labels   []float32 // normalized
	folds    [Folds][]uint32
	basis    [][]float64 // of the statistics so far, orthonormal
	residual []float64
	scale    kernel.Scale // for products of two vectors
	coders   []coder      // by worker
}

// sampled is a term, or a candidate, in the sample.
type sampled struct {
	of    []*sampled
	term  *Term
	codes []uint32   // of a term
	both  spill.Blob // the means and then the counts, as float32s, each normalized
	left  [2]float64 // the square of their length outside the basis
	known int        // how much of the basis that takes into account
	gain  float64
}

// coder is a goroutine's scratch.
type coder struct {
	numbers map[uint64]uint32
	codes   []uint32
	sums    [][2]float32
	both    []float32
	buffer  []byte
}

// MostCrosses is how many a search finds.
const MostCrosses = 24

// FindCrosses returns the combinations of terms that tell most about a label beyond what they tell alone.
// It looks only at the rows that have weight.
func (t *Table) FindCrosses(ctx context.Context, target *featurize.Target, class int, weights matrix.Floats,
	pool *spill.Pool) ([][]*Term, error) {
	const fewestRows = 5000 // on fewer, what a search finds is mostly chance
	const sampleRows, mostCells, mostNumbers = 1 << 16, 8 << 20, 24
	var crossable, numbers []*Term
	categories := 0
	for _, term := range t.Terms {
		switch {
		case len(term.Parts) > 1 || term.Distinct() < 2:
		case term.Parts[0].Op == feature.Bins:
			numbers = append(numbers, term)
		case t.averages(term) && !term.Tentative:
			categories++
			fallthrough
		default:
			crossable = append(crossable, term)
		}
	}
	if categories == 0 || len(crossable) < 2 || t.Live < fewestRows {
		return nil, nil
	}
	s := &search{Table: t, pool: pool, weights: weights, limit: t.keyLimit(sampleRows),
		coders: make([]coder, t.env.Workers.Size())}
	if err := s.readLabels(ctx, target, class); err != nil || len(s.labels) < 2*Folds {
		return nil, err
	}
	singles, err := s.strongest(ctx, crossable, min(48, int(math.Sqrt(2*mostCells/float64(len(s.labels))))))
	if err != nil {
		return nil, err
	}
	bins, err := s.strongest(ctx, numbers, mostNumbers)
	if err != nil {
		return nil, err
	}
	tentative := func(c *sampled) bool { return c.term.Tentative }
	for _, c := range slices.DeleteFunc(slices.Concat(singles, bins), tentative) {
		if err := s.extendBasis(c); err != nil {
			return nil, err
		}
	}
	return s.choose(ctx, singles)
}

func (s *search) readLabels(ctx context.Context, target *featurize.Target, class int) error {
	labels, err := sampleOf(ctx, s, func(w *scratch, group int) ([]float32, error) {
		return target.Labels.Read(group, &w.buffers[1])
	})
	if err != nil {
		return err
	}
	folds, err := sampleOf(ctx, s, func(w *scratch, group int) ([]byte, error) {
		return s.Folds[group].Bytes(&w.buffers[1])
	})
	for row, fold := range folds {
		s.folds[fold] = append(s.folds[fold], uint32(row))
	}
	for row, y := range labels {
		labels[row] = outcome(target, class, y)
	}
	normalize(labels)
	for _, y := range labels {
		s.residual = append(s.residual, float64(y))
	}
	s.labels, s.scale = labels, kernel.NewScale(1, 1)
	return err
}

// normalize gives x the mean 0 and, unless it is constant, the length 1.
func normalize(x []float32) {
	var sum, squares float64
	for _, v := range x {
		sum += float64(v)
	}
	mean := sum / float64(len(x))
	for _, v := range x {
		squares += float64((float64(v) - mean) * (float64(v) - mean))
	}
	factor := 1 / max(math.Sqrt(squares), 1e-30)
	for i, v := range x {
		x[i] = float32((float64(v) - mean) * factor)
	}
}

// strongest returns so many of some terms, by what each explains alone.
func (s *search) strongest(ctx context.Context, terms []*Term, count int) (best []*sampled, err error) {
	for some := range slices.Chunk(terms, count) {
		first := len(best)
		for _, term := range some {
			c := &sampled{term: term}
			c.of = []*sampled{c}
			c.codes, err = sampleOf(ctx, s, func(w *scratch, group int) ([]uint32, error) {
				return s.codesOf(w, 0, term, group)
			})
			if err != nil {
				return nil, err
			}
			best = append(best, c)
		}
		if err := s.rate(ctx, best[first:]); err != nil {
			return nil, err
		}
		slices.SortStableFunc(best, func(a, b *sampled) int { return cmp.Compare(b.gain, a.gain) })
		best = best[:min(len(best), count)]
	}
	return best, nil
}

// choose adds crosses while they gain more than chance would. A pair that is chosen brings its triples.
func (s *search) choose(ctx context.Context, singles []*sampled) (crosses [][]*Term, err error) {
	const mostOpen = 256                     // a candidate behind so many others is not rated again
	const significant, worthwhile = 12, 3e-4 // as an F ratio, and as a share of what is left
	var open []*sampled
	tried := map[[feature.MaxCrossed]int]bool{}
	extend := func(base []*sampled) {
		for _, other := range singles {
			of := append(slices.Clone(base), other)
			slices.SortFunc(of, func(a, b *sampled) int { return slices.Index(s.Terms, a.term) - slices.Index(s.Terms, b.term) })
			var name [feature.MaxCrossed]int
			for i, c := range of {
				name[i] = 1 + slices.Index(singles, c)
			}
			if !slices.Contains(base, other) && !tried[name] {
				tried[name], open = true, append(open, &sampled{of: of})
			}
		}
	}
	for _, c := range singles {
		extend(c.of)
	}
	for len(crosses) < MostCrosses && len(open) > 0 {
		if err := s.rate(ctx, open); err != nil {
			return nil, err
		}
		slices.SortStableFunc(open, func(a, b *sampled) int { return cmp.Compare(b.gain, a.gain) })
		best := open[0]
		unexplained := 0.0
		for _, r := range s.residual {
			unexplained += float64(r * r)
		}
		if share := best.gain / unexplained; !(share > max(significant/float64(len(s.labels)), worthwhile)) {
			break
		}
		var terms []*Term
		for _, c := range best.of {
			terms = append(terms, c.term)
		}
		crosses, open = append(crosses, terms), open[1:min(len(open), mostOpen)]
		if err := s.extendBasis(best); err != nil {
			return nil, err
		}
		if len(best.of) < feature.MaxCrossed {
			extend(best.of)
		}
	}
	return crosses, nil
}

func (s *search) dot(x []float64, y []float32) float64 {
	return float64(s.scale.Dot(x, y)) * s.scale.Unit()
}

// rate sets each candidate's gain: what it would take from the residual's square.
func (s *search) rate(ctx context.Context, all []*sampled) error {
	const dependent = 1e-3
	return s.env.Workers.ForErr(ctx, len(all), func(worker, i int) (err error) {
		w, c := &s.coders[worker], all[i]
		if c.both.Len() == 0 {
			c.left = [2]float64{1, 1}
			if c.both, err = s.pool.Put(kernel.View[byte](s.describe(w, c))); err != nil {
				return err
			}
		}
		both, err := s.read(w, c)
		if err != nil {
			return err
		}
		var gains [2]float64
		for k, x := range both {
			for _, q := range s.basis[c.known:] {
				inside := s.dot(q, x)
				c.left[k] -= float64(inside * inside)
			}
			along := s.dot(s.residual, x)
			if k == 0 { // means that point the wrong way are chance
				along = max(along, 0)
			}
			gains[k] = along * along / max(c.left[k], dependent)
		}
		c.gain, c.known = gains[0]+gains[1], len(s.basis)
		return nil
	})
}

func (s *search) read(w *coder, c *sampled) ([2][]float32, error) {
	data, err := c.both.Bytes(&w.buffer)
	both := kernel.View[float32](data)
	return [2][]float32{both[:len(both)/2], both[len(both)/2:]}, err
}

// describe returns a candidate's statistics.
func (s *search) describe(w *coder, c *sampled) []float32 {
	const smoothing, half = 5, 2 // rows; the latter are those at which a count is a half
	if w.numbers == nil {
		w.numbers, w.codes, w.both = map[uint64]uint32{}, make([]uint32, len(s.labels)), make([]float32, 2*len(s.labels))
	}
	clear(w.numbers)
	w.sums = append(w.sums[:0], [2]float32{})
	for row, y := range s.labels {
		key, code := uint64(0), uint32(0)
		for _, part := range c.of {
			if key = key<<digitBits | uint64(part.codes[row]); part.codes[row] == 0 {
				key = 0
				break
			}
		}
		if key != 0 {
			if code = w.numbers[key]; code == 0 {
				code = uint32(len(w.sums))
				w.numbers[key], w.sums = code, append(w.sums, [2]float32{})
			}
		}
		w.codes[row] = code
		w.sums[code][0] += y
		w.sums[code][1]++
	}
	move := func(rows []uint32, sign float32) {
		for _, row := range rows {
			sum := &w.sums[w.codes[row]]
			sum[0], sum[1] = sum[0]+float32(sign*s.labels[row]), sum[1]+sign
		}
	}
	means, counts := w.both[:len(s.labels)], w.both[len(s.labels):]
	clear(w.both)
	least := float32(math.Round(float64(s.LeastRows()) * float64(s.limit) / noKey)) // of the sample's rows
	for _, rows := range s.folds {
		move(rows, -1)
		for _, row := range rows {
			if sum := w.sums[w.codes[row]]; sum[1] >= least && (w.codes[row] != 0 || len(c.of) == 1) {
				means[row], counts[row] = sum[0]/(sum[1]+smoothing), sum[1]/(sum[1]+half)
			}
		}
		move(rows, 1)
	}
	normalize(means)
	normalize(counts)
	return w.both
}

// extendBasis adds what is new in a candidate's statistics, and takes that from the residual.
func (s *search) extendBasis(c *sampled) error {
	both, err := s.read(&s.coders[0], c)
	if err == nil {
		s.addToBasis(both[0])
		s.addToBasis(both[1])
	}
	return err
}

func (s *search) addToBasis(statistic []float32) {
	fresh := make([]float64, len(statistic))
	for row, x := range statistic {
		fresh[row] = float64(x)
	}
	left := s.dot(fresh, statistic)
	for _, q := range s.basis {
		inside := s.dot(q, statistic)
		left -= float64(inside * inside)
		for row, x := range q {
			fresh[row] -= float64(inside * x)
		}
	}
	if left < 1e-4 {
		return
	}
	factor := 1 / math.Sqrt(left)
	along := s.dot(s.residual, statistic) * factor
	for row := range fresh {
		fresh[row] *= factor
		s.residual[row] -= float64(along * fresh[row])
	}
	s.basis = append(s.basis, fresh)
}

// sampleOf returns what read gives for the sampled rows of all ranks.
func sampleOf[T any](ctx context.Context, s *search, read func(w *scratch, group int) ([]T, error)) ([]T, error) {
	return collect(ctx, s.Table, func(w *scratch, group int) (some []T, err error) {
		values, valuesErr := read(w, group)
		weights, weightsErr := s.weights.Read(group, &w.buffers[2])
		keys, err := s.Keys[group].Bytes(&w.buffers[0])
		if err := cmp.Or(valuesErr, weightsErr, err); err != nil {
			return nil, err
		}
		for row, key := range kernel.View[uint32](keys) {
			if key < s.limit && (weights == nil || weights[row] > 0) {
				some = append(some, values[row])
			}
		}
		return some, nil
	})
}

package tabular

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// averages reports whether a term's keys have too few rows each to be ranked by a mean that has their own labels.
func (t *Table) averages(term *Term) bool {
	const few, rowsEach = 4, 100
	keys := term.Keys.Len()
	return !term.Ordered && keys > few && (keys >= math.MaxUint8 || int64(keys)*rowsEach > t.Live)
}

// PlanInputs returns the inputs of the terms, without their bins. Their means are of each of some classes.
func (t *Table) PlanInputs(classes []int) (inputs []feature.Input) {
	for i, term := range t.Terms {
		add := func(s feature.Statistic, classes ...int) {
			for _, class := range classes {
				inputs = append(inputs, feature.Input{Term: i, Statistic: s, Class: class})
			}
		}
		switch distinct := term.Distinct(); {
		case term.Tentative || distinct == 0 || distinct == 1 && term.Density > 1-1e-9:
		case term.Ordered:
			add(feature.Place, 0)
		case t.averages(term):
			add(feature.Mean, classes...)
			add(feature.Count, 0)
		default:
			add(feature.Rank, classes[:min(len(classes), max(1, distinct-1))]...)
		}
	}
	return inputs
}

// outcome returns the number whose mean an input takes.
func outcome(target *featurize.Target, class int, label float32) float32 {
	switch {
	case target.Loss.Kind != loss.Softmax:
		return label
	case int(label) == class:
		return 1
	}
	return 0
}

// Encoded is inputs with their bins, and the rows as trees take them.
type Encoded struct {
	Inputs []feature.Input
	tree.Data
}

// Encode completes inputs by the labels of the rows that have weight, and keeps the rows' bytes in a pool.
// An input keeps the edges that it has, and a rank its bins.
func (t *Table) Encode(ctx context.Context, inputs []feature.Input, target *featurize.Target, weights matrix.Floats,
	pool *spill.Pool) (*Encoded, error) {
	e := &Encoded{Inputs: slices.Clone(inputs), Data: tree.Data{Rows: t.Live, Stride: tree.Stride(len(inputs))}}
	e.Groups = make([]tree.Group, len(t.Keys))
	for group := range e.Groups {
		e.Groups[group] = tree.Group{
			Rows: t.Set.Groups[group].Rows, Columns: make([]spill.Blob,
				len(inputs)), Keys: t.Keys[group], Labels: target.Labels[group],
		}
		if weights != nil {
			e.Groups[group].Weights = weights[group]
		}
	}
	s := &statistics{Table: t, target: target, weights: weights}
	for i := range e.Inputs {
		in, term := &e.Inputs[i], t.Terms[inputs[i].Term]
		binOf, err := s.complete(ctx, in, term)
		if err != nil {
			return nil, err
		}
		highest := map[feature.Statistic]int{feature.Mean: len(in.Edges) + 1, feature.Count: mostCountBin}[in.Statistic]
		e.Bins = append(e.Bins, 1+max(highest, int(slices.Max(in.Bins))))
		if binOf == nil {
			for group := range e.Groups {
				e.Groups[group].Columns[i] = term.codes[group]
			}
			continue
		}
		err = t.eachGroup(ctx, func(w *scratch, group int) (err error) {
			e.Groups[group].Columns[i], err = t.putBins(w, term, group, binOf, pool)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return e, t.eachGroup(ctx, func(w *scratch, group int) error { return e.Groups[group].Transpose(pool, &w.bytes) })
}

func (t *Table) putBins(w *scratch, term *Term, group int, binOf binner, pool *spill.Pool) (spill.Blob, error) {
	codes, codesErr := t.codesOf(w, 0, term, group)
	folds, err := t.Folds[group].Bytes(&w.buffers[0])
	if err := cmp.Or(codesErr, err); err != nil {
		return spill.Blob{}, err
	}
	bins := w.column(len(codes))
	for row, code := range codes {
		bins[row] = binOf(code, folds[row]%Folds)
	}
	return pool.Put(bins)
}

// Sample returns some of the inputs in about so many rows of all ranks.
func (t *Table) Sample(ctx context.Context, e *Encoded, inputs []int, rows int) ([]tree.Row, error) {
	limit, stride := t.keyLimit(rows), tree.Stride(len(e.Inputs))
	records, err := collect(ctx, t, func(w *scratch, group int) (some []byte, err error) {
		keys, keysErr := t.Keys[group].Bytes(&w.buffers[0])
		records, err := e.Groups[group].Records.Bytes(&w.buffers[1])
		for row, key := range kernel.View[uint32](keys) {
			if key < limit && err == nil {
				some = append(some, records[row*stride:][:stride]...)
			}
		}
		return some, cmp.Or(keysErr, err)
	})
	var sample []tree.Row
	for record := range slices.Chunk(records, stride) {
		row := tree.NewRow(len(inputs))
		for i, input := range inputs {
			row.Set(i, record[input])
		}
		sample = append(sample, row)
	}
	return sample, err
}

// Digest identifies the rows' codes, labels and weights, however they are shared among ranks and groups.
func (t *Table) Digest(ctx context.Context, labels, weights matrix.Floats) (int64, error) {
	var total atomic.Int64
	err := t.eachGroup(ctx, func(w *scratch, group int) error {
		hashes := make([]uint64, t.Set.Groups[group].Rows)
		mix := func(values []uint32, err error) error {
			for row, value := range values[:min(len(values), len(hashes))] {
				hashes[row] = kernel.Scramble(hashes[row] + uint64(value) + 1)
			}
			return err
		}
		for _, floats := range []matrix.Floats{labels, weights} {
			if values, err := floats.Read(group, &w.buffers[0]); mix(kernel.View[uint32](values), err) != nil {
				return err
			}
		}
		for _, term := range t.Terms {
			if err := mix(t.codesOf(w, 0, term, group)); err != nil {
				return err
			}
		}
		keys, err := t.Keys[group].Bytes(&w.buffers[0])
		sum := uint64(0)
		for row, key := range kernel.View[uint32](keys) {
			if key != noKey {
				sum += kernel.Scramble(hashes[row] + uint64(key))
			}
		}
		total.Add(int64(sum))
		return err
	})
	sums := []int64{total.Load()}
	if err == nil {
		err = t.env.Ranks.AllReduce(ctx, sums)
	}
	return sums[0], err
}

// MostBins returns how many bins each input can have.
func (t *Table) MostBins(inputs []feature.Input) (bins []int) {
	for _, in := range inputs {
		bins = append(bins, min(len(t.Terms[in.Term].Rows), 256))
	}
	return bins
}

const statisticsPerKey = 24 * (Folds + 2)

// MostCost bounds the memory of the keys and their statistics, for so many distinct values, rows and crosses.
func MostCost(values, rows int64, crosses int) int64 {
	keys := min(rows/2, mostKeys) // of a cross, whose combinations must recur
	return bytesPerKey*(values+int64(crosses)*keys) + statisticsPerKey*min(max(values, keys), mostKeys)
}

// StatisticsCost returns the memory that Encode takes beside its pool.
func (t *Table) StatisticsCost() (bytes int64) {
	for _, term := range t.Terms {
		bytes = max(bytes, statisticsPerKey*int64(len(term.Rows)))
	}
	return bytes
}

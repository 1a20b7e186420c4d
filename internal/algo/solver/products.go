package solver

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// This file multiplies by the whole matrix, for one lane. It keeps a number for each row in the lane's grad.

// curve sets the lane's grad to hess times the rows' scores under a direction.
func (n *newton) curve(ctx context.Context, l *lane, direction []float64) error {
	m := n.Matrix
	m.Prepare(&l.table, direction)
	n.Workers.For(m.Parts(), func(_, part int) { m.Tabulate(&l.table, direction, part) })
	sizes := make([]float32, len(m.Rows)+1)
	err := n.eachGroup(ctx, 1, func(w *worker, group, _, _ int) error {
		grad, hess := n.rows(l, group)
		err := m.Score(group, []*matrix.Table{&l.table}, [][]float32{grad}, &w.buffers[0])
		kernel.Multiply(grad, hess)
		sizes[group] = kernel.MaxAbs(grad)
		return err
	})
	if err != nil {
		return err
	}
	l.largest[0], err = n.maxOnRanks(ctx, sizes)
	return err
}

// featureSums has, by feature, sums over the rows.
type featureSums struct {
	grad []float64 // of grad·x
	hess []float64 // of hess·x²; may be nil
	mass []float64 // of hess where the feature is present; nil if hess is
}

func (s featureSums) add(j int, grad, hess, mass float64) {
	s.grad[j] += grad
	if s.hess != nil {
		s.hess[j] += hess
		s.mass[j] += mass
	}
}

// sumFeatures fills s from the lane's grad and hess. Where the only values are lines beside bins, it takes only
// those and the intercept: a line is always nearly collinear with its bins, which makes no difference to scores.
func (n *newton) sumFeatures(ctx context.Context, l *lane, s featureSums) error {
	m := n.Matrix
	for i, largest := range l.largest {
		l.fixed[i] = kernel.NewScale(float64(largest), m.Total)
	}
	l.step = append(l.step[:0], 0)
	clear(s.grad)
	for _, f := range append([]*matrix.OneHotGroup{constant}, m.OneHot...) {
		if f != constant && !m.Values && !f.HasValues() {
			continue
		}
		if err := n.sumOneHot(ctx, l, f, s); err != nil {
			return err
		}
	}
	for _, b := range m.Sparse {
		if !m.Values && !b.Weighted {
			continue
		}
		if err := n.sumSparse(ctx, l, b, s); err != nil {
			return err
		}
	}
	for _, b := range m.Dense {
		if err := n.sumDenseColumns(ctx, l, b, s); err != nil {
			return err
		}
	}
	return nil
}

func (n *newton) sumOneHot(ctx context.Context, l *lane, f *matrix.OneHotGroup, s featureSums) error {
	sums, err := n.sumByCode(ctx, []*lane{l}, constant, f)
	if err != nil {
		return err
	}
	gUnit, hUnit := l.units()
	for code := range f.Codes {
		g, h := float64(sums[2*code])*gUnit, float64(sums[2*code+1])*hUnit
		if f == constant {
			s.add(0, g, h, h)
		}
		for i := range f.Layers {
			if j, x := f.Layers[i].At(code); j >= 0 && (n.Matrix.Values || f.Layers[i].Values != nil) {
				s.add(f.Layers[i].First+j, float64(g*x), float64(h*x*x), h)
			}
		}
	}
	clear(sums)
	return nil
}

func (n *newton) sumSparse(ctx context.Context, l *lane, b *matrix.SparseBlock, s featureSums) error {
	width := stride(b)
	size, masses := width*b.Count, 0
	if b.Weighted && s.mass != nil {
		masses = 2 * b.Count
	}
	err := n.eachGroup(ctx, 1, func(w *worker, group, _, _ int) error {
		e, err := b.Read(group, &w.buffers[0])
		grad, hess := n.rows(l, group)
		sums := w.accumulator(size + masses)
		e.Accumulate(sums[:size], grad, hess, l.fixed)
		if e.Values = nil; masses > 0 {
			e.Accumulate(sums[size:], grad, hess, l.fixed)
		}
		return err
	})
	if err != nil {
		return err
	}
	sums, err := n.combine(ctx, size+masses)
	gUnit, hUnit := l.units()
	plain := sums[len(sums)-2*b.Count:] // without the values, where the masses are wanted
	for id := range b.Count {
		own := sums[id*width:]
		s.add(b.First+id, float64(own[0])*gUnit, float64(own[1])*hUnit, float64(plain[2*id+1])*hUnit)
	}
	clear(sums)
	return err
}

func (n *newton) sumDenseColumns(ctx context.Context, l *lane, b *matrix.DenseBlock, s featureSums) error {
	err := n.eachGroup(ctx, 1, func(w *worker, group, _, _ int) error {
		values, err := b.Read(group, &w.buffers[0])
		if err != nil {
			return err
		}
		grad, hess := n.rows(l, group)
		sums, factors := w.accumulator(2*b.Count), resize(&w.numbers, len(grad))
		for i, g := range grad {
			factors[i] = float64(g)
		}
		for j := range b.Count {
			sums[2*j] += l.fixed[0].Dot(factors, values[j*len(grad):])
		}
		for j := 0; j < b.Count && s.hess != nil; j++ {
			column := values[j*len(grad):]
			for i, h := range hess {
				factors[i] = float64(h) * float64(column[i])
			}
			sums[2*j+1] += l.fixed[1].Dot(factors, column)
		}
		return nil
	})
	if err != nil {
		return err
	}
	sums, err := n.combine(ctx, 2*b.Count)
	gUnit, hUnit := l.units()
	for j := range b.Count {
		s.add(b.First+j, float64(sums[2*j])*gUnit, float64(sums[2*j+1])*hUnit, math.Inf(1))
	}
	clear(sums)
	return err
}

package onevsrest

import (
	"context"
	"math/bits"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// Totals is what naive Bayes needs of all classes together. Each class is counted as if it had the mean amount
// of text, so that a feature which a class lacks has the weight 0 there.
type Totals struct {
	factors  []kernel.Lanes // by class and then split; the last is for the rows without any class
	features []kernel.Lanes // the sum of each feature's values, by split
}

// NewTotals adds up a matrix, whose values must be positive.
func NewTotals(ctx context.Context, m *matrix.Chunked, e *Examples) (*Totals, error) {
	t := &Totals{factors: make([]kernel.Lanes, e.Classes+1), features: kernel.MakeTable[kernel.Lanes](m.Features)}
	none := []uint16{uint16(e.Classes)}
	each := func(row int, visit func(class uint16, split int)) {
		classes := e.Labels[e.LabelOf[row]]
		if len(classes) == 0 {
			classes = none
		}
		for _, class := range classes {
			for splits := e.Splits[row]; splits != 0; splits &= splits - 1 {
				visit(class, bits.TrailingZeros8(splits))
			}
		}
	}
	amounts, all := make([][8]float64, e.Classes+1), [8]float64{}
	var buffer []byte
	err := EachRow(ctx, m, &buffer, func(row int, _ []uint32, values []float32) {
		var sum float32
		for _, x := range values {
			sum += x
		}
		amount := float64(sum * e.Weights[row])
		each(row, func(class uint16, split int) {
			amounts[class][split] += amount
			all[split] += amount
		})
	})
	if err != nil {
		return nil, err
	}
	for class := range amounts {
		for split, amount := range amounts[class] {
			if amount > 0 {
				t.factors[class][split] = float32(all[split] / float64(e.Classes) / amount)
			}
		}
	}
	return t, EachRow(ctx, m, &buffer, func(row int, ids []uint32, values []float32) {
		var by kernel.Lanes
		each(row, func(class uint16, split int) { by[split] += float32(t.factors[class][split] * e.Weights[row]) })
		by.Spread(t.features, ids, values)
	})
}

// Bayes fits naive Bayes. With opposed, for two classes, a weight is the difference of both classes' weights.
func (f *Fit) Bayes(ctx context.Context, m *matrix.Chunked, e *Examples, lanes []Lane, t *Totals, opposed bool) error {
	f.start(m, e, lanes)
	err := EachRow(ctx, m, &f.buffer, func(row int, ids []uint32, values []float32) {
		var by kernel.Lanes
		counts := false
		for own := f.positives(e, row); own != 0; own &= own - 1 {
			k := bits.TrailingZeros16(own)
			if l := lanes[k]; e.Splits[row]>>l.Split&1 == 1 {
				by[k], counts = t.factors[l.Class][l.Split]*e.Weights[row], true
			}
		}
		if counts {
			by.Spread(f.Weights, ids, values)
		}
	})
	ratiosOf(lanes, opposed).Logs(f.Weights, t.features)
	return err
}

// ratiosOf says how each lane weighs a feature, given its amount inside the class and in all classes.
func ratiosOf(lanes []Lane, opposed bool) *kernel.Ratios {
	r := new(kernel.Ratios)
	kernel.Fill(r.Smoothing[:], 0.3)
	for k, l := range lanes {
		r.TotalAt[k] = uint32(l.Split)
		if l.Method == Multinomial {
			r.Smoothing[k] = 0.02
		}
		switch {
		case opposed:
			r.Inside[k], r.Outside[k] = 1, 1
		case l.Method == Complement:
			r.Total[k], r.Outside[k] = 1, 1
		default:
			r.Inside[k] = 1
		}
	}
	return r
}

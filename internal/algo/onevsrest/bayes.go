package onevsrest

import (
	"context"
	"math"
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
		for own := f.positives(e, row); own != 0; own &= own - 1 {
			k := bits.TrailingZeros16(own)
			if l := lanes[k]; e.Splits[row]>>l.Split&1 == 1 {
				by[k] = t.factors[l.Class][l.Split] * e.Weights[row]
			}
		}
		if by != (kernel.Lanes{}) {
			by.Spread(f.Weights, ids, values)
		}
	})
	for j := range f.Weights {
		weights := &f.Weights[j]
		for k, inside := range weights[:len(lanes)] {
			if inside != 0 || opposed {
				weights[k] = lanes[k].Method.weight(inside, t.features[j][lanes[k].Split], opposed)
			}
		}
	}
	return err
}

// weight returns that of a feature with some amount inside the class, and in all classes.
func (m Method) weight(inside, total float32, opposed bool) float32 {
	smoothing := float32(0.3)
	if m == Multinomial {
		smoothing = 0.02
	}
	above, below := inside, max(total-inside, 0)
	switch {
	case opposed:
	case m == Complement:
		above = total
	default:
		below = 0
	}
	return roughLog((above + smoothing) / (below + smoothing))
}

// roughLog returns the logarithm of a positive number to four decimals, in a fraction of kernel.Log's time.
func roughLog(x float32) float32 {
	const fraction, one = 1<<23 - 1, 127 << 23
	word := math.Float32bits(x)
	m, exponent := math.Float32frombits(word&fraction|one), float32(int32(word>>23)-127)
	s := (m - 1) / (m + 1)
	square := s * s
	series := 2 + float32(square*(2.0/3+float32(square*(2.0/5+float32(square*(2.0/7))))))
	return float32(s*series) + float32(exponent*math.Ln2)
}

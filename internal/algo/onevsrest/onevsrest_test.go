package onevsrest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/testenv"
)

const rows, features = 90, 12

// problem has rows with none, one and two of three classes. Split 0 leaves some out.
func problem(t *testing.T) (*matrix.Chunked, *Examples, [rows][features]float64) {
	rng := rand.New(rand.NewPCG(1, 1))
	m, e := matrix.NewChunked(features, []int{0, 30, 60, rows}), &Examples{Classes: 3, Labels: [][]uint16{{0}, {1}, {2}, {0, 2}, {}}}
	var dense [rows][features]float64
	for chunk := range m.Chunks {
		var some matrix.Rows
		for row := m.Firsts[chunk]; row < m.Firsts[chunk+1]; row++ {
			label := rng.IntN(len(e.Labels))
			e.LabelOf, e.Weights = append(e.LabelOf, uint32(label)), append(e.Weights, 0.5+rng.Float32())
			e.Splits = append(e.Splits, 2|uint8(min(row%5, 1)))
			for j := range features {
				if x := rng.Float32(); rng.IntN(4) == 0 || j == label {
					some.Add(uint32(j), x)
					dense[row][j] = float64(x)
				}
			}
			some.End()
		}
		testenv.Must(t, m.Put(spill.NewPool(1<<20), chunk, &some))
	}
	return m, e, dense
}

func has(e *Examples, row, class int) bool {
	return slices.Contains(e.Labels[e.LabelOf[row]], uint16(class))
}

func TestEachLaneOfTheMachinesHasNoGradientLeft(t *testing.T) {
	const cost = 0.7
	m, e, x := problem(t)
	lanes := []Lane{{0, 0, SVM}, {1, 0, SVM}, {2, 1, SVM}, {0, 1, SVM}}
	var f Fit
	for _, tolerance := range []float64{0, 1e-11} {
		_, err := f.SVM(t.Context(), m, e, lanes, Descent{Cost: cost, Passes: 300, Tolerance: tolerance})
		testenv.Must(t, err)
		for k, l := range lanes {
			var gradient [features + 1]float64
			var all, signed float64
			for row := range rows {
				y, z, weight := -1.0, float64(f.Intercepts[k]), float64(e.Weights[row])
				if has(e, row, l.Class) {
					y = 1
				}
				for j, value := range x[row] {
					z += value * float64(f.Weights[j][k])
				}
				weight *= float64(e.Splits[row] >> l.Split & 1)
				all, signed = all+weight, signed+weight*y
				for j, value := range append(x[row][:], 1) {
					gradient[j] -= 2 * cost * weight * max(0, 1-y*z) * y * value
				}
			}
			gradient[features] += (float64(f.Intercepts[k]) - signed/all) / InterceptSquare
			for j := range features {
				gradient[j] += float64(f.Weights[j][k])
			}
			if worst := max(slices.Max(gradient[:]), -slices.Min(gradient[:])); worst > 1e-2 {
				t.Errorf("lane %d has the gradient %.3g at the tolerance %g", k, gradient, tolerance)
			}
		}
	}
}

func TestBayesGivesTheLogsOfBalancedSums(t *testing.T) {
	m, e, x := problem(t)
	var sums [4][features]float64 // the last is of the rows without a class
	var amounts [4]float64
	for row := range rows {
		for class := range sums {
			if row%5 == 0 || !has(e, row, class) && (class < 3 || e.LabelOf[row] != 4) {
				continue
			}
			for j, value := range x[row] {
				sums[class][j] += value * float64(e.Weights[row])
				amounts[class] += value * float64(e.Weights[row])
			}
		}
	}
	totals, err := NewTotals(t.Context(), m, e)
	testenv.Must(t, err)
	var f, opposed Fit
	lanes := []Lane{{2, 0, Complement}, {2, 0, Multinomial}}
	testenv.Must(t, f.Bayes(t.Context(), m, e, lanes, totals, false))
	testenv.Must(t, opposed.Bayes(t.Context(), m, e, lanes, totals, true))
	mean := (amounts[0] + amounts[1] + amounts[2] + amounts[3]) / 3
	for j := range features {
		inside, outside := sums[2][j]*mean/amounts[2], 0.0
		for _, class := range []int{0, 1, 3} {
			outside += sums[class][j] * mean / amounts[class]
		}
		for _, c := range [][2]float64{
			{float64(f.Weights[j][0]), (inside + outside + 0.3) / (outside + 0.3)},
			{float64(f.Weights[j][1]), (inside + 0.02) / 0.02},
			{float64(opposed.Weights[j][0]), (inside + 0.3) / (outside + 0.3)},
		} {
			if math.Abs(c[0]-math.Log(c[1])) > 1e-4 {
				t.Errorf("feature %d has the weight %v, not %v", j, c[0], math.Log(c[1]))
			}
		}
	}
	if f.Intercepts != (kernel.Lanes{}) {
		t.Errorf("the intercepts are %v", f.Intercepts)
	}
}

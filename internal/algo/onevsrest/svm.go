package onevsrest

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// InterceptSquare is the square of the constant feature whose weight is the intercept. It is small beside a row of
// length 1, since a feature that all rows share slows the descent.
const InterceptSquare = 0.25

// Descent is the settings of Fit.SVM.
type Descent struct {
	Cost   float32 // LIBLINEAR's C
	Passes int     // at most
	// Tolerance is the share of the objective under which a pass's gain is the last. It also decides which steps
	// are too small to take.
	Tolerance float64
	Seed      uint64
}

// Outcome is how a descent has ended.
type Outcome struct {
	Passes    int
	Converged bool
}

// rowState is what a descent keeps of a row beside its multipliers.
type rowState struct {
	square     float32 // of its length, or 0 before the first pass
	positives  uint16  // a bit for each lane whose class it has
	idle, rest uint8   // the visits in a row without a step, and the passes until the next
}

// descent is the state of one call of SVM.
type descent struct {
	*Fit
	examples *Examples
	hinge    kernel.Hinge
	ridge    float32           // of a row that weighs 1
	signs    [256]kernel.Lanes // of a row without the lanes' classes, by its splits
	random   *rand.Rand
	runs     []int
	unit     bool // no row is longer than 1
}

// SVM minimises, in each lane, ½‖w‖² + ½(b − b₀)²/InterceptSquare + Cost·Σ weight·max(0, 1 − y·(w·x + b))², where
// b₀ is the mean of y, by coordinate descent on the dual (Hsieh et al. 2008). The rows must be in random order.
func (f *Fit) SVM(ctx context.Context, m *matrix.Chunked, e *Examples, lanes []Lane, o Descent) (
	Outcome, error) {
	d := f.newDescent(m, e, lanes, o)
	chunks := d.random.Perm(len(m.Chunks))
	var objective [kernel.LaneCount]float64
	var outcome Outcome
	for ; outcome.Passes < o.Passes && !outcome.Converged; outcome.Passes++ {
		var gain [kernel.LaneCount]float64
		d.shuffle(chunks)
		for _, chunk := range chunks {
			rows, err := m.Read(chunk, &f.buffer)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return outcome, err
			}
			d.visitChunk(&rows, m.Firsts[chunk])
			for k, some := range d.hinge.Gains {
				gain[k] += float64(some)
			}
		}
		outcome.Converged = o.Tolerance > 0
		for k := range lanes {
			objective[k] += gain[k]
			outcome.Converged = outcome.Converged && gain[k] <= o.Tolerance*objective[k]
		}
	}
	f.Intercepts = d.hinge.Intercepts
	return outcome, nil
}

func (d *descent) shuffle(x []int) {
	d.random.Shuffle(len(x), func(i, j int) { x[i], x[j] = x[j], x[i] })
}

func (f *Fit) newDescent(m *matrix.Chunked, e *Examples, lanes []Lane, o Descent) *descent {
	f.start(m, e, lanes)
	f.multipliers, f.states = zeros(f.multipliers, len(e.LabelOf)), zeros(f.states, len(e.LabelOf))
	d := &descent{Fit: f, examples: e, unit: m.Unit, ridge: 0.5 / o.Cost, random: rand.New(rand.NewPCG(o.Seed, 0))}
	const leastPerTolerance = 20 // the margin is 1
	d.hinge.Constant, d.hinge.Least = InterceptSquare, float32(leastPerTolerance*o.Tolerance)
	var all [256]float64 // by the rows' splits
	var inside [kernel.LaneCount]float64
	for row, weight := range e.Weights {
		f.states[row].positives = f.positives(e, row)
		all[e.Splits[row]] += float64(weight)
		for own := f.states[row].positives; own != 0; own &= own - 1 {
			if k := bits.TrailingZeros16(own); e.Splits[row]>>lanes[k].Split&1 == 1 {
				inside[k] += float64(weight)
			}
		}
	}
	for k, l := range lanes {
		trained := 0.0
		for splits, weight := range all {
			if splits>>l.Split&1 == 1 {
				d.signs[splits][k], trained = -1, trained+weight
			}
		}
		d.hinge.Intercepts[k] = float32(2*inside[k]/trained - 1)
	}
	return d
}

// visitChunk takes short runs of rows in random order. Single rows would each wait for memory.
func (d *descent) visitChunk(rows *matrix.Rows, first int) {
	const run = 8
	d.runs, d.hinge.Gains = d.runs[:0], kernel.Lanes{}
	for start := -d.random.IntN(run); start < len(rows.Ends); start += run {
		d.runs = append(d.runs, start)
	}
	d.shuffle(d.runs)
	for _, start := range d.runs {
		for i := max(start, 0); i < min(start+run, len(rows.Ends)); i++ {
			if state := &d.states[first+i]; state.rest > 0 {
				state.rest--
			} else {
				ids, values := rows.Row(i)
				d.visit(first+i, ids, values)
			}
		}
	}
}

// visit takes a step in every lane for one row. In a rough fit, a row that has needed none rests for ever
// more passes.
func (d *descent) visit(row int, ids []uint32, values []float32) {
	e, h, state := d.examples, &d.hinge, &d.states[row]
	signs := &d.signs[e.Splits[row]]
	if state.square == 0 {
		if *signs == (kernel.Lanes{}) {
			state.rest = math.MaxUint8
			return
		}
		state.square = InterceptSquare + d.square(values)
	}
	var own, scores kernel.Lanes
	if state.positives != 0 {
		own, signs = *signs, &own
		for lanes := state.positives; lanes != 0; lanes &= lanes - 1 {
			own[bits.TrailingZeros16(lanes)] *= -1
		}
	}
	h.Square, h.Ridge = state.square, d.ridge/e.Weights[row]
	scores.Combine(&h.Intercepts, d.Weights, ids, values)
	if h.Step(&d.multipliers[row], signs, &scores) {
		h.Steps.Spread(d.Weights, ids, values)
		state.idle = 0
		return
	}
	const longest, rough = 4, 0.05
	state.idle = min(state.idle+1, longest)
	if h.Least >= rough {
		state.rest = 1<<state.idle - 1
	}
}

// square returns that of a row's length, or a bound on it.
func (d *descent) square(values []float32) (sum float32) {
	if d.unit {
		return 1
	}
	for _, x := range values {
		sum += float32(x * x)
	}
	return sum
}

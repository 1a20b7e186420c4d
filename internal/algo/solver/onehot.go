package solver

import (
	"math"

	"github.com/covey-ml/covey/internal/feature/matrix"
)

// pair is the gradient and curvature of the quadratic model along one direction.
type pair struct{ g, h float64 }

// slope is a feature's pair, and the curvature that it shares with the intercept.
type slope struct {
	pair
	shared float64
}

// head is how many of a layer's first, and so most frequent, features step together with the
// intercept. A column that covers all rows can trade any shift with the intercept at no cost in
// loss; taken apart, the two would settle that trade only over hundreds of sweeps.
const head = 256

// stepOneHot steps every layer of a one-hot group, leaves the step by code in each lane, and zeroes the
// sums. It returns the intercept's pair from before the step.
func (n *newton) stepOneHot(lanes []*lane, f *matrix.OneHotGroup, sums []int64) []pair {
	size := 2 * f.Codes
	totals := make([]pair, len(lanes))
	if !f.Plain() {
		n.Workers.For(len(lanes), func(worker, k int) {
			totals[k] = lanes[k].stepLayers(f, sums[k*size:][:size], n.workers[worker])
		})
		return totals
	}
	first, count := f.Layers[0].First, f.Layers[0].Count
	shifts := make([]float64, len(lanes))
	n.Workers.For(len(lanes), func(worker, k int) {
		l, mine := lanes[k], sums[k*size:][:size]
		totals[k] = l.total(mine)
		shifts[k] = l.stepIntercept(first, l.slopes(mine[2:][:2*min(count, head)], n.workers[worker]), totals[k])
		resize(&l.step, f.Codes)[0] = float32(shifts[k])
		clear(mine[:2])
	})
	tasks := spans(count)
	gains := make([]float64, len(lanes)*tasks)
	n.Workers.For(len(gains), func(worker, i int) {
		k, w := i/tasks, n.workers[worker]
		from, to := spanOf(i%tasks, count)
		l, mine := lanes[k], sums[k*size:][2*(from+1):2*(to+1)]
		steps := resize(&w.numbers, to-from)
		gains[i] = l.stepFeatures(first+from, l.slopes(mine, w), shifts[k], steps)
		for j, d := range steps {
			l.step[1+from+j] = float32(shifts[k] + d)
		}
		clear(mine)
	})
	for i, gain := range gains {
		lanes[i/tasks].moved += gain
	}
	return totals
}

func (l *lane) units() (g, h float64) { return l.fixed[0].Unit(), l.fixed[1].Unit() }

func (l *lane) total(sums []int64) pair {
	var g, h int64
	for i := 0; i+1 < len(sums); i += 2 {
		g, h = g+sums[i], h+sums[i+1]
	}
	gUnit, hUnit := l.units()
	return pair{float64(g) * gUnit, float64(h) * hUnit}
}

// slopes reads the sums of features whose value is 1.
func (l *lane) slopes(sums []int64, w *worker) []slope {
	gUnit, hUnit := l.units()
	slopes := resize(&w.slopes, len(sums)/2)
	for j := range slopes {
		h := float64(sums[2*j+1]) * hUnit
		slopes[j] = slope{pair{float64(sums[2*j]) * gUnit, h}, h}
	}
	return slopes
}

// stepLayers steps the layers in turn, each seeing the steps before it through the codes' sums.
func (l *lane) stepLayers(f *matrix.OneHotGroup, sums []int64, w *worker) pair {
	total := l.total(sums)
	gUnit, hUnit := l.units()
	moves := resize(&w.moves, f.Codes)
	clear(moves)
	if len(f.Layers) == 0 {
		moves[0] = l.stepIntercept(0, nil, total)
	}
	for i := range f.Layers {
		layer, all := &f.Layers[i], pair{0, total.h}
		slopes := resize(&w.slopes, layer.Count)
		clear(slopes)
		for code, move := range moves {
			h := float64(sums[2*code+1]) * hUnit
			g := float64(sums[2*code])*gUnit + float64(h*move)
			all.g += g
			if j, x := layer.At(code); j >= 0 {
				s := &slopes[j]
				s.g, s.h, s.shared = s.g+float64(g*x), s.h+float64(h*x*x), s.shared+float64(h*x)
			}
		}
		shift := l.stepIntercept(layer.First, slopes[:min(len(slopes), head)], all)
		steps := resize(&w.numbers, layer.Count)
		l.moved += l.stepFeatures(layer.First, slopes, shift, steps)
		for code := range moves {
			moves[code] += shift
			if j, x := layer.At(code); j >= 0 {
				moves[code] += float64(steps[j] * x)
			}
		}
	}
	for code := range resize(&l.step, f.Codes) {
		l.step[code] = float32(moves[code])
	}
	clear(sums)
	return total
}

// stepIntercept takes the intercept's step that is best once the given features have answered it.
// The derivative in that step is piecewise linear and rising, so Newton's method within a bracket
// finds its zero in a few rounds.
func (l *lane) stepIntercept(first int, slopes []slope, all pair) float64 {
	if l.NoIntercept || all.h <= 0 {
		return 0
	}
	weights := l.of(l.end)
	damped := all.h * (1 + 1e-7) // without a penalty the trade has no curvature at all
	high := l.maxStep(weights[0])
	low, shift := -high, 0.0
	for range 40 {
		derivative, curvature := all.g+float64(damped*shift), float64(damped)
		for j, s := range slopes {
			d, free := l.prox(first+j, weights[first+j], s.g+float64(s.shared*shift), s.h)
			derivative += float64(s.shared * d)
			if free {
				_, l2 := l.penalty(first + j)
				curvature -= s.shared * s.shared / (s.h + l2)
			}
		}
		if derivative > 0 {
			high = shift
		} else {
			low = shift
		}
		next := shift - derivative/curvature
		if math.Abs(next-shift) <= 1e-6*math.Abs(shift) {
			break
		}
		shift = next
		if !(low < next && next < high) {
			shift = (low + high) / 2
		}
	}
	weights[0] += shift
	l.moved -= float64(shift * (2*all.g + float64(all.h*shift)))
	return shift
}

// stepFeatures steps features that share no row, after the intercept's shift. It fills steps and
// returns twice the gain.
func (l *lane) stepFeatures(first int, slopes []slope, shift float64, steps []float64) (gain float64) {
	weights := l.of(l.end)[first:]
	for j, s := range slopes {
		w, g := weights[j], s.g+float64(s.shared*shift)
		l1, l2 := l.penalty(first + j)
		d := unboundedStep(w, g, s.h, l1, l2)
		if !(math.Abs(d) <= 1) || l.Excluded != nil {
			d, _ = l.prox(first+j, w, g, s.h)
		}
		steps[j], weights[j] = d, w+d
		gain -= float64(d*(2*g+float64(s.h*d))) + 2*rise(w, d, l1, l2)
	}
	return gain
}

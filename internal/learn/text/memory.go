package text

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/tfidf"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
)

// The bytes of a weight in a slab, and of one that is also in the model while that is written.
const perSlabWeight, perWeight = 5, 5 + 10 + 16

// mostMembers is those of a view.
const mostMembers = 3

// fittingCost returns the memory of fitting views with some numbers of features.
func (t *training) fittingCost(features []int, rows int) int64 {
	const bytesPerLanes = 4 * kernel.LaneCount
	largest, all := 0, 0
	for _, n := range features {
		largest, all = max(largest, n), all+n
	}
	each := onevsrest.Memory(largest, rows) + 4*int64(min(t.loss.Outputs, kernel.LaneCount)*largest)
	return int64(t.env.Threads)*each + bytesPerLanes*int64(all)
}

// scoresCost returns the memory of the scores that some members give some held-out rows.
func (t *training) scoresCost(members, rows int) int64 {
	return 2 * 4 * int64(rows*t.loss.Outputs*members)
}

// weightsCost returns what so many weights take beside the memory of fitting, which the model takes over.
func weightsCost(weights, fitting int64) int64 {
	return max(perSlabWeight*weights, perWeight*weights-fitting)
}

// mostAfterFitting bounds what views of some numbers of features take beside the memory of fitting.
func (t *training) mostAfterFitting(features []int, rows int) int64 {
	var weights int64
	for _, n := range features {
		weights += int64(n) * int64(t.loss.Outputs)
	}
	return max(weightsCost(weights, t.fittingCost(features, rows)), t.scoresCost(mostMembers*len(features), t.maxHeld()))
}

func (t *training) viewFeatures() (features []int) {
	for _, v := range t.views {
		features = append(features, v.features())
	}
	return features
}

// reserveMemory sets aside what fitting takes. The matrices get half of the rest, or a quarter if the scores or
// the weights may need more than the other half.
func (t *training) reserveMemory() error {
	budget, features, rows := t.env.Budget, t.viewFeatures(), len(t.rows.Labels)
	t.fitting = t.fittingCost(features, rows)
	later := t.mostAfterFitting(features, rows)
	if err := budget.Reserve(t.fitting, "the weights", featurize.FewerFeatures); err != nil {
		return run.Foresee(err, func(int64) int64 { return later })
	}
	t.fits = make([]onevsrest.Fit, t.env.Workers.Size())
	if later <= budget.Free()/2 {
		run.Allow(budget.Derived, budget.Free()/2)
	}
	return nil
}

// checkMemory refuses a job whose scores or weights will not fit, before it is fitted.
func (t *training) checkMemory(ctx context.Context) error {
	budget, members := t.env.Budget, 0
	if t.mostAfterFitting(t.viewFeatures(), len(t.rows.Labels)) <= budget.Free() {
		return nil
	}
	for _, v := range t.views {
		members += len(v.members)
	}
	weights, err := t.estimateWeights(ctx)
	if err != nil {
		return err
	}
	if scores := t.scoresCost(members, len(t.held.splits)); scores > weightsCost(weights, t.fitting) {
		return budget.Require(scores, heldScores)
	}
	return budget.Require(weightsCost(weights, t.fitting), modelWeights, fewerKeys...)
}

const heldScores, modelWeights = "the scores of the held-out rows", "the model's weights"

// estimateWeights returns rather more weights than the model will keep. It fits one block of outputs in each view,
// as if the stack were to rely on that view alone.
func (t *training) estimateWeights(ctx context.Context) (int64, error) {
	sampled, counts := min(t.loss.Outputs, kernel.LaneCount), make([]int64, len(t.views))
	err := t.env.Workers.ForErr(ctx, len(t.views), func(worker, i int) error {
		f, v, block := &t.fits[worker], t.views[i], make([]lane, sampled)
		for k := range block {
			block[k] = lane{v.members[0], (2*k + 1) * t.loss.Outputs / (2 * sampled), t.splits}
		}
		_, err := t.fit(ctx, f, v, block)
		least := t.negligible(v) / usualWeight
		for j := range f.Weights {
			for _, weight := range f.Weights[j][:sampled] {
				if weight > least || weight < -least {
					counts[i]++
				}
			}
		}
		return err
	})
	var total int64
	for _, count := range counts {
		total += count * int64(t.loss.Outputs) / int64(sampled)
	}
	return total + total/8, err // the other outputs may have more
}

// forecast bounds what a job takes beside its dataset, before its texts have been counted.
func (t *training) forecast(ctx context.Context, s *featurize.Schema) (bytes int64) {
	var textBytes, others int
	for _, c := range s.Columns {
		values := s.Set.Values(c.Index)
		if !c.HasOneText() {
			others += values.Len()
			continue
		}
		for id, count := range values.Counts {
			textBytes += int(count) * len(values.At(id))
		}
	}
	style, features, minRows := t.style, []int{others}, config.MinCount.Or(t.options, 2)
	style.Chars, _ = t.charsFor(textBytes)
	for i, c := range s.Columns {
		if !c.HasOneText() {
			continue
		}
		for _, part := range apart(feature.TextParts(i, style)) {
			kept, counting := tfidf.Estimate(ctx, part, s.Set.Values(c.Index), minRows)
			if features, bytes = append(features, kept), bytes+counting; part.Op == feature.Words {
				features = append(features, kept)
			}
		}
	}
	return max(bytes, t.fittingCost(features, int(s.Rows))+t.mostAfterFitting(features, int(s.Rows)))
}

// Forecast is a rough forecast for texts that are not even loaded. Their keys grow as the root of their size does
// (Heaps' law). Each has weights for a share of the classes, which falls where those are many.
func Forecast(e *learn.Extent) int64 {
	const keysPerRoot, perKey, perClass = 400, 400, 4
	return int64(keysPerRoot*math.Sqrt(float64(e.Prose))) * int64(perKey+perClass*min(e.Classes, 100))
}

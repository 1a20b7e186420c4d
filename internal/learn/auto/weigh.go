package auto

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// weigh gives the parts weights that add up to 1. It starts from the best part alone, and moves weight from one to
// another while that lowers the loss on the held-out rows.
func weigh(ctx context.Context, env *run.Env, job *learn.Job, parts []*fitted) error {
	if job.Prior != nil { // whose parts may have seen those rows
		for _, old := range job.Prior.Parts() {
			parts[slices.IndexFunc(parts, func(p *fitted) bool { return p.name == old.Predictor.ModelName() })].weight = old.Weight
		}
		return nil
	}
	best := slices.MinFunc(parts, func(a, b *fitted) int { return cmp.Compare(lossOf(a.Validation), lossOf(b.Validation)) })
	best.weight = 1
	parts = slices.DeleteFunc(slices.Clone(parts), func(p *fitted) bool { return p.Held == nil })
	if len(parts) < 2 || best.Held == nil {
		return nil
	}
	s := &search{env: env, parts: parts, shares: make([]int, len(parts))}
	s.shares[slices.Index(parts, best)] = whole
	if spec := score.MetricSpec(best.Model); !config.Validate.Given(job.Options) {
		s.classWeights = spec.ClassWeights // held-out rows have the training rows' balance of classes
	}
	err := s.descend(ctx)
	s.apply()
	return err
}

func lossOf(r *metric.Report) float64 {
	if r == nil {
		return math.Inf(1)
	}
	return *cmp.Or(cmp.Or(r.ClassWeighted, r).Loss(), new(math.Inf(1)))
}

// whole is the number of shares that the parts divide.
const whole = 20

type search struct {
	env          *run.Env
	parts        []*fitted
	shares       []int
	classWeights []float64
}

func (s *search) apply() {
	for i, p := range s.parts {
		p.weight = float64(s.shares[i]) / whole
	}
}

func (s *search) descend(ctx context.Context) error {
	const worthAPart = 5e-4 // the share of the loss that a blend must save
	alone := slices.Clone(s.shares)
	first, err := s.loss(ctx)
	best := first
	for step := 4; step > 0 && err == nil; {
		before := best
		for pair := 0; pair < len(alone)*len(alone) && err == nil; pair++ {
			from, to := pair/len(alone), pair%len(alone)
			if from == to || s.shares[from] < step {
				continue
			}
			s.shares[from], s.shares[to] = s.shares[from]-step, s.shares[to]+step
			var loss float64
			if loss, err = s.loss(ctx); loss < best {
				best = loss
			} else {
				s.shares[from], s.shares[to] = s.shares[from]+step, s.shares[to]-step
			}
		}
		if !(best < before) {
			step /= 2
		}
	}
	if !(best < first*(1-worthAPart)) {
		s.shares = alone
	}
	return err
}

// loss returns that of the blend with the present shares, summed over all ranks.
func (s *search) loss(ctx context.Context) (float64, error) {
	s.apply()
	l, mine := s.parts[0].Model.Loss, new(metric.Sum)
	for _, h := range mix(s.parts) {
		for row, y := range h.Labels {
			weight := h.Weights[row]
			if s.classWeights != nil {
				weight *= s.classWeights[int(y)]
			}
			mine.Add(float64(weight * rowLoss(l, h.Scores[row*l.Outputs:][:l.Outputs], y)))
		}
	}
	all, err := comm.AllGatherValue(ctx, s.env.Ranks, mine)
	var total metric.Sum
	for _, theirs := range all {
		total.Merge(theirs)
	}
	return total.Value(), err
}

// rowLoss returns the loss that metrics report for a class or a number. It overwrites the scores.
func rowLoss(l loss.Loss, scores []float64, y float64) float64 {
	const least = 1e-300
	z := scores[0]
	l.Predict(scores)
	switch p := scores[0]; l.Kind {
	case loss.Softmax:
		return -kernel.Log(max(scores[int(y)], least))
	case loss.Poisson:
		return p - y + float64(y*(kernel.Log(max(y, least))-z))
	case loss.Squared, loss.Huber:
		size := math.Abs(z - y)
		inner := min(size, cmp.Or(l.Delta, size))
		return inner * (size - inner/2)
	}
	z = l.LogOdds(z)
	return max(z, 0) - float64(y*z) + float64(kernel.Log(1+float64(kernel.Exp64(-math.Abs(z)))))
}

// mixUnseen returns the blend's scores on new entities. The parts that were fitted without some stand for all if they
// have half of the weight, and else the heaviest part's own score does, which may be nil.
func mixUnseen(parts []*fitted, heaviest *learn.Unseen) *learn.Unseen {
	var some []*fitted
	total := 0.0
	for _, p := range parts {
		if p.Unseen != nil && p.Unseen.Held != nil {
			some = append(some, &fitted{Result: &learn.Result{Held: p.Unseen.Held, Unseen: p.Unseen}, weight: p.weight})
			total += p.weight
		}
	}
	if total < 0.5 {
		return heaviest
	}
	for _, p := range some {
		p.weight /= total
	}
	return &learn.Unseen{Column: some[0].Unseen.Column, Held: mix(some)}
}

// mix returns the held-out rows with the weighted sums of the parts' scores, or nil if a part has none.
func mix(parts []*fitted) []featurize.Held {
	if slices.ContainsFunc(parts, func(p *fitted) bool { return p.Held == nil }) {
		return nil
	}
	mixed := slices.Clone(parts[0].Held)
	for split := range mixed {
		scores := make([]float64, len(mixed[split].Scores))
		for _, p := range parts {
			for i, score := range p.Held[split].Scores {
				scores[i] += float64(p.weight * score)
			}
		}
		mixed[split].Scores = scores
	}
	return mixed
}

package stream

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// priors has the variance of new features: the usual one, and then that of each term.
type priors []float64

func (p priors) times(factor float64) priors {
	p = slices.Clone(p)
	for i := range p {
		p[i] *= factor
	}
	return p
}

// apply sets the greatest of the variances, and returns each as a share of that.
func (p priors) apply(s *setup) []float32 {
	s.setPrior(slices.Max(p))
	shares := make([]float32, len(p))
	for i := range p {
		shares[i] = float32(max(minShare, min(p[i]/float64(s.Settings.Prior), 1)))
	}
	return shares
}

// choosePriors learns the head several times. The weights of one time tell how far apart the terms' variances should
// be in the next. Then variances of several sizes race.
func (t *training) choosePriors(head []*headBatch, guess float64) {
	const rounds = 4
	p := priors(slices.Repeat([]float64{guess}, 1+len(t.plan.terms)))
	for round := 0; round < rounds && len(t.plan.terms) > 1; round++ {
		p = t.setup.trial(head, p).reestimate(p)
	}
	// A short race favours small variances, which make fewer early mistakes.
	shares := t.race(head, p).times(math.Sqrt2).apply(&t.setup)
	t.setup.Share = shares[0]
	for i, term := range t.plan.terms {
		term.Share = shares[1+i]
	}
}

// race returns the multiple of some priors under which the head is scored best.
func (t *training) race(head []*headBatch, p priors) priors {
	const maxSteps = 12
	losses := map[int]float64{} // by the power of two
	try := func(steps ...int) {
		results := make([]float64, len(steps))
		t.env.Workers.For(len(steps), func(_, i int) { results[i] = t.setup.trial(head, p.times(math.Ldexp(1, steps[i]))).loss })
		for i, step := range steps {
			losses[step] = results[i]
		}
	}
	try(0, 1)
	best, direction := 0, -1
	if losses[1] < losses[0] {
		best, direction = 1, 1
	}
	for step := range maxSteps {
		if step%2 == 0 {
			try(best+direction, best+2*direction)
		}
		if !(losses[best+direction] < losses[best]) {
			break
		}
		best += direction
	}
	return p.times(math.Ldexp(1, best))
}

// trial is a pass over the head.
type trial struct {
	// loss is progressive. The early rows count less, since they say least about the rows to come.
	loss     float64
	learner  *online.Learner
	features []trialFeature
}

type trialFeature struct {
	fingerprint online.Print
	term        int32
	prior       float32 // the variance that its weight started with
}

func (s setup) trial(head []*headBatch, p priors) *trial {
	const memory = 1 << 30
	shares := p.apply(&s)
	t, seen := &trial{learner: online.New(s.Settings, s.Intercept, memory)}, 0.0
	var scores []float64
	var meter lossMeter
	for _, b := range head {
		t.learner.Share = func(entry uint32) float32 {
			share, x := shares[1+b.terms[entry]], kernel.Values[float32](b.Values).At(int(entry))
			t.features = append(t.features, trialFeature{b.Prints[entry], b.terms[entry], share * s.Settings.Prior / (x * x)})
			return share
		}
		scores = scores[:0]
		for row := range b.Labels {
			scores = append(scores, t.learner.Learn(&b.Rows, row))
			t.learner.Unnamed, t.learner.Named = t.learner.Unnamed[:0], t.learner.Named[:0]
		}
		for row, value := range meter.losses(s.Settings.Loss, scores, b.Labels) {
			if b.Weights[row] > 0 {
				seen++
				t.loss += float64(float64(value) * b.Weights[row] * seen)
			}
		}
	}
	return t
}

// reestimate takes MacKay's step towards the priors that make the rows likeliest: a term's squared weights over the
// number of them that the rows have determined. A term with few such stays near the others.
func (t *trial) reestimate(old priors) priors {
	squares, determined := make([]float64, len(old)), make([]float64, len(old))
	for _, f := range t.features {
		weight, variance, _ := t.learner.Feature(f.fingerprint)
		square, share := float64(float64(weight*(weight/f.prior))*old[1+f.term]), float64(max(0, 1-variance/f.prior))
		squares[0], determined[0] = squares[0]+square, determined[0]+share
		if f.term >= 0 {
			squares[1+f.term], determined[1+f.term] = squares[1+f.term]+square, determined[1+f.term]+share
		}
	}
	usual := (squares[0] + old[0]) / (determined[0] + 1)
	p := priors{usual}
	for i := 1; i < len(old); i++ {
		p = append(p, (squares[i]+usual)/(determined[i]+1))
	}
	return p
}

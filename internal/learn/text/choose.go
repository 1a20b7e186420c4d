package text

import (
	"context"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/algo/stack"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/score"
)

// choose sets the members' weights and the result's validation, and returns what the stack adds to each output.
func (t *training) choose(ctx context.Context) (constants []float64, err error) {
	members, scores, err := t.scoreMembers(ctx, "trying features")
	if err != nil {
		return nil, err
	}
	p := t.stackProblem(scores)
	weights, err := t.weigh(ctx, p, members)
	if err != nil {
		return nil, err
	}
	for i, m := range members {
		m.weight = weights[i]
	}
	constants = make([]float64, t.loss.Outputs)
	for i := len(members); i < len(weights); i++ {
		for k, x := range p.Members[i].Scores {
			constants[k] += float64(weights[i] * float64(x))
		}
	}
	t.chooseThreshold(p, weights)
	t.result.Validation = t.measure(p, weights)
	if t.job.Shared != nil {
		t.result.Held = t.ownHeld(p, weights)
	} else if t.heldStandForAll() {
		t.job.Samples.Scores, t.job.Samples.Scored = t.heldOutcome(p, weights), true
	}
	t.noteChoice()
	if err := t.findLeak(ctx, p, len(members)); err != nil {
		return nil, err
	}
	return constants, t.scoreUnseen(ctx, weights)
}

// usualWeight is that of all machines together, so that a row on their margins has the probability 0.95.
const usualWeight = 3

// weigh returns the weights of the problem's members.
func (t *training) weigh(ctx context.Context, p *stack.Problem, members []*member) ([]float64, error) {
	if !t.unvalidated {
		return p.Solve(ctx)
	}
	t.env.Note("too few rows differ to choose features by validation (--validate), so all count alike")
	weights := make([]float64, len(p.Members))
	for i, m := range members {
		if m.method == onevsrest.SVM {
			weights[i] = usualWeight / float64(len(t.views))
		}
	}
	return weights, nil
}

// trial is what a block gives the held-out rows.
type trial struct {
	Scores []float32 // by lane, and then by the rows of its split
	Passes int
}

// scoreMembers fits every member under every split of the held-out rows, and returns its scores for those.
func (t *training) scoreMembers(ctx context.Context, stage string) (members []*member, scores [][]float32, err error) {
	rowsOf, splits := make([][]int, t.held.to), make([]int, t.held.to)
	for row, split := range t.held.splits {
		rowsOf[split] = append(rowsOf[split], row)
	}
	for split := range splits {
		splits[split] = split
	}
	var views []*view
	var all [][]lane
	for _, v := range slices.Backward(t.views) { // runs of characters take longest
		for _, block := range blocks(v.members, [2]int{0, t.loss.Outputs}, splits[t.held.from:]...) {
			views, all = append(views, v), append(all, block)
		}
		members = append(members, v.members...)
	}
	each := len(t.held.splits) * t.loss.Outputs
	if err := t.env.Budget.Require(t.scoresCost(len(members), len(t.held.splits)), heldScores); err != nil {
		return nil, nil, err
	}
	trials, err := runStage(ctx, t, stage, len(all), func(f *onevsrest.Fit, i int) (trial, error) {
		outcome, err := t.fit(ctx, f, views[i], all[i])
		if err != nil {
			return trial{}, err
		}
		scores, err := t.scoreHeld(ctx, f, views[i], all[i])
		return trial{scores, outcome.Passes}, err
	}, func(result trial, i int) bool {
		scores := 0
		for _, l := range all[i] {
			scores += len(rowsOf[l.split])
		}
		return len(result.Scores) == scores
	})
	if err != nil {
		return nil, nil, err
	}
	for range members {
		scores = append(scores, make([]float32, each))
	}
	for i, block := range all {
		t.result.Passes += trials[i].Passes
		rest := trials[i].Scores
		for _, l := range block {
			own := scores[slices.Index(members, l.member)]
			for j, row := range rowsOf[l.split] {
				own[row*t.loss.Outputs+l.output] = rest[j]
			}
			rest = rest[len(rowsOf[l.split]):]
		}
	}
	return members, scores, nil
}

// scoreHeld returns trial.Scores.
func (t *training) scoreHeld(ctx context.Context, f *onevsrest.Fit, v *view, block []lane) ([]float32, error) {
	byLane := make([][]float32, len(block))
	var scores kernel.Lanes
	err := onevsrest.EachRow(ctx, v.held, new([]byte), func(row int, ids []uint32, values []float32) {
		split := t.held.splits[row]
		if !slices.ContainsFunc(block, func(l lane) bool { return l.split == split }) {
			return
		}
		f.Score(&scores, ids, values)
		for k, l := range block {
			if l.split == split {
				byLane[k] = append(byLane[k], scores[k])
			}
		}
	})
	return slices.Concat(byLane...), err
}

// stackProblem has the members, and then those that are the same for all rows.
func (t *training) stackProblem(scores [][]float32) *stack.Problem {
	p := &stack.Problem{Outputs: t.loss.Outputs, Softmax: t.loss.Kind == loss.Softmax, Labels: t.held.classes}
	// The design has checked them.
	classWeights, _ := featurize.ClassWeights(t.design.Label, config.ClassWeight.Get(t.options))
	p.Weights = slices.Clone(t.held.weights)
	for row, classes := range t.held.classes {
		if !t.design.Label.Several {
			p.Weights[row] *= classWeights[classes[0]]
		}
	}
	meanOne(p.Weights)
	for _, own := range scores {
		p.Members = append(p.Members, stack.Member{Scores: own})
	}
	if !p.Softmax {
		p.Members = append(p.Members, stack.Member{Scores: slices.Repeat([]float32{1}, p.Outputs), Signed: true})
	}
	if p.Outputs > 1 {
		p.Members = append(p.Members, stack.Member{Scores: t.priors(), Signed: true})
		return p
	}
	p.Labels = nil
	for _, classes := range t.held.classes {
		p.Labels = append(p.Labels, make([]uint16, classes[0])) // the output 0 for the class 1
	}
	return p
}

// priors returns the score for each class that is best without features.
func (t *training) priors() []float32 {
	e := &t.examples
	counts := slices.Repeat([]float64{0.5}, e.Classes)
	for row, weight := range e.Weights {
		for _, class := range e.Labels[e.LabelOf[row]] {
			counts[class] += float64(weight)
		}
	}
	priors, rows := make([]float32, e.Classes), float64(len(e.Weights)+1)
	for class, count := range counts {
		if t.design.Label.Several {
			count /= max(rows-count, 0.5)
		}
		priors[class] = float32(kernel.Log(count))
	}
	return priors
}

func (t *training) chooseThreshold(p *stack.Problem, weights []float64) {
	t.threshold = t.job.Threshold(t.design.Label)
	if t.design.Label.Several && !config.Threshold.Given(t.options) && !t.unvalidated {
		t.threshold = p.BestThreshold(weights)
		t.env.Notef("predicting the labels from the probability %g up (--threshold), which gives the best F1", t.threshold)
	}
}

// stackScorer returns a function that gives a held-out row's scores, which are valid until its next call.
func stackScorer(p *stack.Problem, weights []float64) func(row int) []float64 {
	narrow, scores := make([]float32, p.Outputs), make([]float64, p.Outputs)
	return func(row int) []float64 {
		p.Scores(narrow, weights, row)
		for k, z := range narrow {
			scores[k] = float64(z)
		}
		return scores
	}
}

// measure returns the metrics of a stack on the held-out rows.
func (t *training) measure(p *stack.Problem, weights []float64) *metric.Report {
	scoresOf := stackScorer(p, weights)
	metrics := metric.New(score.MetricSpec(t.newModel(t.pipeline, nil)))
	for split := t.held.from; split < t.held.to; split++ {
		for row, classes := range t.held.classes {
			if t.held.splits[row] != split {
				continue
			}
			if scores := scoresOf(row); t.design.Label.Several {
				metrics.AddLabels(classes, scores, t.held.weights[row])
			} else {
				featurize.Record(metrics, t.loss, scores, float64(classes[0]), t.held.weights[row])
			}
		}
		metrics.EndFold()
	}
	return new(metrics.Report())
}

// used returns the view's members that have a weight in the stack.
func (v *view) used() []*member {
	return slices.DeleteFunc(slices.Clone(v.members), func(m *member) bool { return m.weight == 0 })
}

func (t *training) noteChoice() {
	var names []string
	for _, v := range t.views {
		if len(v.used()) > 0 {
			names = append(names, v.name)
		}
	}
	if len(names) > 0 && len(t.views) > 1 {
		t.env.Notef("chose %s (--chars, --ngrams)", strings.Join(names, "; "))
	}
}

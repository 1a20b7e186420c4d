package trees

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// model returns that of some inputs and trees, with the terms that the inputs read and one of each other column.
func (t *training) model(inputs []feature.Input, trees []tree.Tree) *model.Model {
	d, o, target := t.table, t.options, t.target
	predictor := &model.Trees{Inputs: slices.Clone(inputs), Spread: target.Spread, Center: target.Center, Trees: trees}
	for _, start := range t.start {
		predictor.Intercepts = append(predictor.Intercepts, float64(start*target.Spread)+target.Center)
	}
	pipeline, uses, moved := new(feature.Pipeline), make([]bool, len(d.Columns)), map[int]int{}
	for i, c := range d.Pipeline.Columns {
		if uses[i] = c.IsTabular(); uses[i] {
			moved[i], pipeline.Columns = len(pipeline.Columns), append(pipeline.Columns, new(*c))
		}
	}
	readers := make([][]int, len(d.Terms))
	for i, in := range inputs {
		readers[in.Term] = append(readers[in.Term], i)
	}
	for i, term := range d.Terms {
		if readers[i] == nil {
			continue
		}
		for _, input := range readers[i] {
			predictor.Inputs[input].Term = len(pipeline.Terms)
		}
		pipeline.AppendCopy(term.Term, moved)
	}
	return &model.Model{
		Label: d.Label, Loss: target.UserLoss(), Threshold: t.job.Threshold(d.Label), Layout: learn.Layout(d.Design, uses),
		Pipeline: pipeline, Importance: make([]float64, len(pipeline.Terms)), Predictor: predictor,
		Training: t.job.WithRecency(model.Training{
			Rows: d.Live, MinCount: float64(config.MinCount.Get(o)), ClassWeight: config.ClassWeight.Get(o),
			Cost: t.job.Cost(d.Label), Solver: config.TreesModel, Seen: t.seen,
		}),
	}
}

// prunedModel returns the model of the first booster after so many rounds, without the inputs that no split reads,
// and the index that each of its inputs had.
func (s *stage) prunedModel(rounds int) (*model.Model, []int) {
	b := s.boosters[0]
	trees, used := tree.Renumber(b.Trees[:len(s.prior)+rounds*s.target.Loss.Outputs])
	used = withCounts(s.inputs, used)
	var inputs []feature.Input
	for _, i := range used {
		inputs = append(inputs, s.encoded[0].Inputs[i])
	}
	m := s.model(inputs, trees)
	m.Predictor.(*model.Trees).Leaves = b.Leaves
	m.Training.Rate, m.Training.Iterations = b.Rate, len(trees)/s.target.Loss.Outputs
	return m, used
}

// withCounts adds to some inputs the count beside each mean, by which --init weighs the mean against new rows.
func withCounts(inputs []feature.Input, used []int) []int {
	means, counts := map[int]bool{}, map[int]bool{} // by term
	for _, i := range used {
		means[inputs[i].Term] = means[inputs[i].Term] || inputs[i].Statistic == feature.Mean
		counts[inputs[i].Term] = counts[inputs[i].Term] || inputs[i].Statistic == feature.Count
	}
	for i, in := range inputs {
		if in.Statistic == feature.Count && means[in.Term] && !counts[in.Term] {
			used = append(used, i)
		}
	}
	return used
}

// finalModel returns the model of a stage on all rows, with the importance of its terms.
func (t *training) finalModel(ctx context.Context, s *stage, rounds int) (*model.Model, error) {
	const steps, fewest, most = 1 << 18, 128, 1024 // the trees that all sampled rows walk, and those rows
	m, used := s.prunedModel(rounds)
	trees, b := m.Predictor.(*model.Trees), s.boosters[0]
	if err := b.Measure(ctx); err != nil {
		return nil, err
	}
	m.Training.Objective = b.TrainedLoss * t.target.Spread * t.target.Spread
	sample, err := t.table.Sample(ctx, s.encoded[0], used, min(max(steps/max(len(trees.Trees), 1), fewest), most))
	if err != nil {
		return nil, err
	}
	m.Importance = importance(trees, len(m.Pipeline.Terms), sample, t.env.Workers)
	if t.job.Record {
		t.result.Record = &learn.Record{TreeRows: sample}
	}
	return m, nil
}

// importance returns, by term, the standard deviation over some rows of what it adds to the score.
func importance(trees *model.Trees, terms int, sample []tree.Row, workers *parallel.Pool) []float64 {
	variances, rows := make([]float64, terms), float64(max(len(sample), 1))
	added := make([][]float64, len(sample)) // by row and term
	for output := range trees.Intercepts {
		workers.For(len(sample), func(_, row int) {
			byInput := make([]float64, len(trees.Inputs))
			trees.Forest().Attribute(byInput, sample[row], output)
			added[row] = make([]float64, terms)
			for i, credit := range byInput {
				added[row][trees.Inputs[i].Term] += credit
			}
		})
		for term := range variances {
			var sum, squares float64
			for _, row := range added {
				sum, squares = sum+row[term], squares+float64(row[term]*row[term])
			}
			variances[term] += max(squares-sum*sum/rows, 0) / rows
		}
	}
	for term, variance := range variances {
		variances[term] = math.Sqrt(variance/float64(len(trees.Intercepts))) * trees.Spread
	}
	return variances
}

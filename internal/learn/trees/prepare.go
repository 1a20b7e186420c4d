package trees

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/tabular"
	"github.com/covey-ml/covey/internal/learn"
)

// bins is the most that a number has, beside the one for no value.
const bins = 255

// prepare reads the data, and makes the table and the plan of its inputs.
func (t *training) prepare(ctx context.Context) error {
	schema, validation, err := t.job.Read(ctx, t.env, config.Spec(t.options))
	if err != nil {
		return err
	}
	t.validation, t.result.Rows, t.result.Skipped = validation, schema.Rows, schema.Skipped.Rows
	if err := t.checkColumns(schema); err != nil {
		return err
	}
	if err := t.tabulate(ctx, schema); err != nil {
		return err
	}
	if t.target, err = t.table.Target(ctx, schema.Loss.For(schema.Label.Task()), true); err != nil {
		return err
	}
	t.start = t.target.Intercepts
	if err := t.addColumns(ctx); err != nil {
		return err
	}
	if t.job.Shared == nil {
		learn.ReleaseDataset(t.env, t.table.Release)
	}
	if err := t.inherit(ctx); err != nil {
		return err
	}
	if err := t.addCrosses(ctx); err != nil {
		return err
	}
	for _, in := range t.table.PlanInputs(t.commonClasses()) {
		same := func(old feature.Input) bool {
			return old.Term == in.Term && old.Statistic == in.Statistic && old.Class == in.Class
		}
		if t.job.Prior == nil || !slices.ContainsFunc(t.inputs, same) {
			t.inputs = append(t.inputs, in)
		}
	}
	if len(t.inputs) > tree.MaxInputs {
		return usage.Errorf("the columns make %d inputs, and trees take %d; use --model linear, or choose some with --columns",
			len(t.inputs), tree.MaxInputs)
	}
	if len(t.inputs) == 0 { // no column varies
		t.inputs = []feature.Input{{Statistic: feature.Count}}
	}
	return nil
}

func (t *training) checkColumns(s *featurize.Schema) error {
	if !Suits(s) {
		return usage.Errorf("trees need a column with numbers, categories or dates, and there is none; " +
			"for texts, lists and sparse features use --model linear")
	}
	var others []string
	for _, c := range s.Columns {
		if !c.Column.IsTabular() {
			others = append(others, c.Column.Name)
		}
	}
	if others != nil && t.job.Shared == nil {
		t.env.Warnf("trees leave out texts, lists and sparse features, which --model auto would use: %s",
			feature.QuoteList(others))
	}
	return nil
}

func (t *training) tabulate(ctx context.Context, schema *featurize.Schema) error {
	var kept *feature.Pipeline
	if t.job.Prior != nil {
		kept = t.job.Prior.Pipeline
	}
	design, levels, err := featurize.Tabulate(ctx, schema, bins, config.MinCount.Get(t.options), kept)
	if err != nil {
		return err
	}
	env := learn.FeaturizeEnv(t.env)
	env.Pool, env.Reserve = t.pool, t.reserve
	t.pool.SetLimit(t.env.Budget.Free() / 4)
	t.table, err = tabular.New(ctx, env, design, levels)
	return err
}

// addColumns chooses the rows to hold out and their weights, and makes the columns' own terms.
func (t *training) addColumns(ctx context.Context) error {
	rows, err := t.table.Survey(ctx)
	if err != nil {
		return err
	}
	if t.result.Leak, err = learn.FindLeak(ctx, rows.Table, learn.ColumnsOf(rows, t.table.Pipeline, true)); err != nil {
		return err
	}
	plan, err := t.holdOut(ctx, rows)
	if err != nil {
		return err
	}
	if plan != nil {
		t.table.Folds, err = plan.Folds(ctx, tabular.Folds)
	} else {
		err = t.table.FoldAtRandom(ctx)
	}
	if err != nil {
		return err
	}
	splits := slices.Concat(allRows, t.splits, t.entity.Splits)
	if t.weights, err = t.job.TrainingWeights(ctx, t.env, t.table.Design, splits...); err != nil {
		return err
	}
	if err := t.rememberRows(ctx, rows, plan); err != nil {
		return err
	}
	inherited, err := t.inheritedParts()
	if err != nil {
		return err
	}
	parts := t.table.Plan(plan != nil && plan.Method == holdout.Last)
	// An earlier model's bins take the place of new ones.
	parts = slices.DeleteFunc(parts, func(p feature.Part) bool {
		return slices.ContainsFunc(inherited, func(old feature.Part) bool { return old.Column == p.Column && old.Op == p.Op })
	})
	return t.table.Add(ctx, append(inherited, parts...))
}

// holdOut sets the splits, if any are needed. It returns the plan, if the rows' order or units can matter.
func (t *training) holdOut(ctx context.Context, rows *featurize.Survey) (*holdout.Plan, error) {
	validates := t.validation == nil && (!config.Trees.Given(t.options) || t.job.AsksForHoldout())
	if t.table.Live < learn.MinValidated || !validates && !t.table.HasKeys() {
		return nil, nil
	}
	env := t.env
	if !validates { // the notes are about a hold-out
		env = env.WithRanks(env.Ranks)
		env.Note = func(string) {}
	}
	plan, err := t.job.PlanHoldout(ctx, env, rows, learn.Folds, true)
	if err != nil || !validates {
		return plan, err
	}
	t.splits = plan.Splits
	if t.job.Prior == nil { // whose trees may know any entity
		if t.entity, err = learn.EntityOf(ctx, plan); err != nil {
			return nil, err
		}
	}
	return plan, t.result.NoteHoldout(t.env, plan, "pass --validate, or --trees")
}

const mostCommonClasses = 8

// commonClasses returns the classes whose shares describe a category: the few that most rows have.
func (t *training) commonClasses() []int {
	shares := t.target.Intercepts // their logarithms
	classes := make([]int, len(shares))
	for class := range classes {
		classes[class] = class
	}
	slices.SortStableFunc(classes, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	if len(classes) == 2 {
		return classes[:1]
	}
	return classes[:min(len(classes), mostCommonClasses)]
}

// addCrosses adds those of --cross, and unless that names some, those that a search finds.
func (t *training) addCrosses(ctx context.Context) error {
	named := config.Cross.Get(t.options)
	var crosses [][]*tabular.Term
	for _, cross := range named {
		if cross == config.AutoCross || cross == config.NoCross {
			continue
		}
		terms, err := t.table.Named(cross)
		if err == nil {
			crosses = append(crosses, terms)
		} else if t.job.Shared == nil { // else it is the linear part's to take or refuse
			return err
		}
	}
	if err := t.cross(ctx, crosses); err != nil {
		return err
	}
	t.unsearched = len(t.table.Terms)
	if len(named) == 0 && t.job.Prior == nil || slices.Contains(named, config.AutoCross) {
		pool := spill.NewPool(t.free() / 2)
		defer pool.Close()
		weights := t.weights[append(t.splits, allRows...)[0]] // so that validation can judge what is found
		found, err := t.table.FindCrosses(ctx, t.target, t.commonClasses()[0], weights, pool)
		if err != nil {
			return err
		}
		return t.cross(ctx, found)
	}
	return nil
}

func (t *training) cross(ctx context.Context, crosses [][]*tabular.Term) error {
	for _, terms := range crosses {
		if _, err := t.table.Cross(ctx, terms); err != nil {
			return err
		}
	}
	return nil
}

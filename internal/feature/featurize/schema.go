package featurize

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// Schema is how a dataset is to be read.
type Schema struct {
	Set          *colstore.Dataset
	Rows         int64 // on all ranks, without those skipped
	Skipped      table.Skipped
	LabelColumn  int // −1 if there is none, which only InferColumns allows
	WeightColumn int // −1 if there is none
	Label        *feature.Label
	Loss         loss.Kind
	Columns      []Column // the features

	env          Env
	spec         Spec
	weights      matrix.Floats // nil when every row weighs 1; skipped rows weigh 0
	maxWeight    float64
	labels       *feature.Summary
	reserved     int64 // memory for dictionaries
	inspecting   bool
	scratch      []scratch                  // by worker
	priorColumns map[string]*feature.Column // by table.Key
	wholeLabels  bool
	listedLabels bool          // the label column had lists
	allRows      int64         // on all ranks, with those that the schema skipped
	late         table.Skipped // the rows that the schema found bad, on all ranks
	table        *survey.Table
	identifiers  []*survey.Column // left out of Columns
}

// Column is a feature column.
type Column struct {
	Column  *feature.Column
	Index   int // in the dataset
	Summary *feature.Summary
	strict  bool // a word among its numbers is a fault

	// Build sets these.
	parts   []feature.Part // of its own terms, until those are made
	crossed []feature.Part // that can stand for it in a cross
	levels  *levels        // of one number or date a row
	reader  *survey.Column
}

// ErrNoRows is the error for data without rows on any rank.
var ErrNoRows = errors.New("there are no rows")

// InferSchema finds the label, the weights and every feature column's kind.
func InferSchema(ctx context.Context, env Env, set *colstore.Dataset, spec Spec) (*Schema, error) {
	s, err := start(ctx, env, set, spec)
	if err != nil {
		return nil, err
	}
	if s.LabelColumn < 0 {
		return nil, usage.Errorf("no column is known to be the label; pass --label with one of %s", columnList(set))
	}
	if s.Set.Fields[s.LabelColumn].Form == table.List {
		if err := s.joinLabels(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.infer(ctx); err != nil {
		return nil, err
	}
	if len(s.Columns) == 0 {
		return nil, usage.Errorf("no column is left to learn from; the columns are %s", columnList(set))
	}
	s.Skipped.Merge(s.late)
	s.noteLabel()
	if err := s.dropIdentifiers(ctx); err != nil {
		return nil, err
	}
	s.noteKinds()
	return s, s.warnOfWords(ctx)
}

// InferColumns is InferSchema for data that may have no label, and does not interpret the one it finds. Dates
// in an unknown order are only a warning.
func InferColumns(ctx context.Context, env Env, set *colstore.Dataset, spec Spec) (*Schema, error) {
	s, err := start(ctx, env, set, spec)
	if err != nil {
		return nil, err
	}
	s.inspecting = true
	if err := s.inferColumns(ctx); err != nil {
		return nil, err
	}
	return s, s.warnOfWords(ctx)
}

func start(ctx context.Context, env Env, set *colstore.Dataset, spec Spec) (*Schema, error) {
	s := &Schema{Set: set, env: env, spec: spec, maxWeight: 1, WeightColumn: -1}
	s.scratch, s.priorColumns = make([]scratch, env.Workers.Size()), map[string]*feature.Column{}
	if spec.Prior != nil {
		for _, c := range spec.Prior.Columns {
			s.priorColumns[table.Key(c.Name)] = c
		}
	}
	rows := []int64{set.Rows()}
	if err := set.Agree(ctx, env.Ranks); err != nil {
		return nil, err
	}
	if err := env.Ranks.AllReduce(ctx, rows); err != nil {
		return nil, err
	}
	var err error
	if s.Skipped, err = gather(ctx, env.Ranks, set.Skipped); err != nil {
		return nil, err
	}
	if s.Rows, s.allRows = rows[0], rows[0]; s.Rows == 0 && s.Skipped.First != nil {
		return nil, fmt.Errorf("every row is bad; the first is %w", s.Skipped.First)
	} else if s.Rows == 0 {
		return nil, ErrNoRows
	}
	for _, name := range spec.Names() {
		if set.Column(name) < 0 {
			return nil, usage.Errorf("there is no column %s; the columns are %s", table.Quote(name), columnList(set))
		}
	}
	wanted := slices.DeleteFunc(set.Columns(), func(i int) bool { return !spec.Wants(set.Fields[i]) })
	var remedies []string
	if len(wanted) > 2 { // a label and a feature must be left
		remedies = append(remedies, ignoring(set.Fields[set.Costliest(wanted)].Name))
	}
	if err := s.load(ctx, set, wanted, set.DescribeValues(wanted), remedies...); err != nil {
		return nil, err
	}
	s.findLabel()
	s.WeightColumn = s.find(spec.Weight, table.Weight)
	for _, i := range []int{s.LabelColumn, s.WeightColumn} {
		if i >= 0 && set.Fields[i].Form.Many() && (i == s.WeightColumn || set.Fields[i].Form != table.List) {
			return nil, usage.Errorf("column %s has several values in a row, so it cannot be the label or the weight", table.Quote(set.Fields[i].Name))
		}
	}
	for _, i := range wanted {
		if i != s.LabelColumn && i != s.WeightColumn && spec.IsFeature(set.Fields[i]) {
			s.Columns = append(s.Columns, Column{Index: i})
		}
	}
	return s, s.readWeights(ctx)
}

func (s *Schema) load(ctx context.Context, set *colstore.Dataset, columns []int, purpose string, remedies ...string) error {
	whole, paged := set.LoadCost(columns, s.env.Workers.Size()), set.PagedLoadCost(columns, s.env.Workers.Size())
	if s.env.Ranks.Size() > 1 { // the values are also on their way to and from other ranks
		whole, paged = 2*whole, paged+set.ExchangeCost(columns, s.env.Workers.Size())
	}
	cost := s.env.cost(whole, paged)
	set.Pager = s.env.Pager
	if err := s.env.Reserve(cost, purpose, remedies...); err != nil {
		return err
	}
	s.reserved += cost
	if err := set.Load(ctx, s.env.Workers, s.env.Ranks, columns); err != nil || s.env.Ranks.Size() == 1 {
		return err
	}
	more := -cost // for the values that only other ranks have
	for _, i := range columns {
		if values := set.Values(i); !set.Pager.Started() || 8*values.Len() < spill.MinPaged {
			more += values.Size()
		}
	}
	s.reserved += max(more, 0)
	return s.env.Reserve(max(more, 0), purpose, remedies...)
}

func (s *Schema) find(name string, role table.Role) int {
	if name != "" {
		return s.Set.Column(name)
	}
	return slices.IndexFunc(s.Set.Fields, func(f table.Field) bool { return f.Role == role && !named(s.spec.Ignore, f.Name) })
}

func (s *Schema) findLabel() {
	if s.LabelColumn = s.find(s.spec.Label, table.Label); s.LabelColumn < 0 {
		s.LabelColumn = s.Set.Column("label")
	}
	if first := s.Set.Column("c1"); s.LabelColumn < 0 && s.Set.Naming == table.ByPosition && first >= 0 {
		if feature.SummarizeLabels(table.Field{}, feature.NewSummary(s.Set.Values(first))).Distinct == 2 {
			s.LabelColumn = first
		}
	}
}

// infer repeats until a round skips no row, since skipped rows must leave no trace.
func (s *Schema) infer(ctx context.Context) error {
	for before := int64(-1); before != s.Rows; {
		before = s.Rows
		if err := s.inferLabel(ctx); err != nil {
			return err
		}
		if s.Rows != before {
			continue
		}
		if err := s.inferColumns(ctx); err != nil {
			return err
		}
		for _, c := range s.Columns {
			if err := s.rejectMisfits(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

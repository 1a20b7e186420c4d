package featurize

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// Survey is the rows and columns as package survey reads them.
type Survey struct {
	*survey.Table
	Columns     []*survey.Column // the features, and the columns that identify rows
	Time, Group *survey.Column   // nil unless the spec names them
}

func (e Env) survey() survey.Env {
	return survey.Env{Workers: e.Workers, Ranks: e.Ranks, Pool: e.Pool}
}

// rows returns the survey's table, which is made when first needed.
func (s *Schema) rows(ctx context.Context) (_ *survey.Table, err error) {
	if s.table == nil {
		s.table, err = survey.New(ctx, s.env.survey(), s.Set, s.Label, s.LabelColumn, s.weights)
	}
	return s.table, err
}

func (s *Schema) profiles(ctx context.Context, columns []*survey.Column) ([]*survey.Profile, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	t, err := s.rows(ctx)
	if err != nil {
		return nil, err
	}
	return t.Profiles(ctx, columns)
}

// surveyed returns the column's reader. Its precision and range must be settled.
func (c *Column) surveyed(set *colstore.Dataset) *survey.Column {
	if c.reader == nil {
		c.reader = survey.NewColumn(set, c.Index, c.Column)
	}
	return c.reader
}

// Survey returns that of the design's rows. It must come before Release.
func (d *Design) Survey(ctx context.Context) (*Survey, error) {
	t, err := d.rows(ctx)
	if err != nil {
		return nil, err
	}
	s, size := &Survey{Table: t}, int64(0)
	for i := range d.Columns {
		c := &d.Columns[i]
		if c.reader == nil {
			size += survey.BytesPerValue * int64(c.Summary.Len())
		}
		s.Columns = append(s.Columns, c.surveyed(d.Set))
	}
	d.reserved += size
	if err := d.env.Reserve(size, "the values that choose the hold-out"); err != nil {
		return nil, err
	}
	s.Columns = append(s.Columns, d.identifiers...)
	return s, s.findNamed(d.spec)
}

// SurveyAs returns the survey of a loaded dataset whose columns are read as a model's are.
func SurveyAs(ctx context.Context, env Env, set *colstore.Dataset, spec Spec, label *feature.Label,
	pipeline *feature.Pipeline) (*Survey, error) {
	column := set.Column(label.Name)
	if column < 0 {
		column = slices.IndexFunc(set.Fields, func(f table.Field) bool { return f.Role == table.Label })
	}
	t, err := survey.New(ctx, env.survey(), set, label, column, nil)
	if err != nil {
		return nil, err
	}
	s := &Survey{Table: t}
	for _, c := range pipeline.Columns {
		s.Columns = append(s.Columns, survey.NewColumn(set, set.Column(c.Name), c))
	}
	return s, s.findNamed(spec)
}

func (s *Survey) findNamed(spec Spec) (err error) {
	if s.Group, err = s.named(spec, spec.Group); err != nil {
		return err
	}
	if s.Time, err = s.named(spec, spec.Time); err != nil {
		return err
	}
	if s.Time != nil && !s.Time.HasNumbers() {
		return usage.Errorf("--time: column %s has no dates or numbers; if it has dates, give their format with --date",
			table.Quote(s.Time.Name))
	}
	return nil
}

// named returns a column, which need not be a feature, or nil for no name.
func (s *Survey) named(spec Spec, name string) (*survey.Column, error) {
	if name == "" {
		return nil, nil
	}
	if i := slices.IndexFunc(s.Columns, func(c *survey.Column) bool { return table.Key(c.Name) == table.Key(name) }); i >= 0 {
		return s.Columns[i], nil
	}
	index := s.Set.Column(name)
	if index < 0 {
		return nil, usage.Errorf("there is no column %s; the columns are %s", table.Quote(name), columnList(s.Set))
	}
	field, summary, declared := s.Set.Fields[index], feature.NewSummary(s.Set.Values(index)), spec.Declared(name)
	column, err := feature.InferColumn(field, summary, feature.Given{
		Kind: cmp.Or(declared.Kind, feature.GuessKind(field, summary)), DateFormat: declared.DateFormat,
		Timezone: spec.Timezone, Rows: s.Rows,
	})
	return survey.NewColumn(s.Set, index, column), err
}

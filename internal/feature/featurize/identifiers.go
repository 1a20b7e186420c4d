package featurize

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// manyRows is the number of rows from which what occurs in one row only is no feature.
const manyRows = 100

// dropIdentifiers leaves out the counters and unique ids, unless the user named them or nothing else is left.
func (s *Schema) dropIdentifiers(ctx context.Context) error {
	if s.labels.Cells < manyRows || s.spec.FirstRows {
		return nil
	}
	suspect := make([]bool, len(s.Columns))
	s.env.Workers.For(len(suspect), func(_, i int) { suspect[i] = s.mayIdentify(s.Columns[i]) })
	var suspects []*survey.Column
	for i, c := range s.Columns {
		if suspect[i] {
			suspects = append(suspects, survey.NewColumn(s.Set, c.Index, c.Column))
		}
	}
	profiles, err := s.profiles(ctx, suspects)
	profiles = slice.Filter(profiles, func(p *survey.Profile) bool { return p.IsCounter() || p.IsUniqueID() })
	if err != nil || len(profiles) == 0 || len(profiles) == len(s.Columns) {
		return err
	}
	var names []string
	for _, p := range profiles {
		p.Identifies = true
		names, s.identifiers = append(names, p.Name), append(s.identifiers, p.Column)
	}
	s.Columns = slices.DeleteFunc(s.Columns, func(c Column) bool { return slices.Contains(names, c.Column.Name) })
	s.env.Note("counters and unique ids, which are no features (--numeric, --categorical): %s", feature.QuoteList(names))
	return nil
}

// mayIdentify reports whether a column's dictionary allows that it has unique integers or names.
func (s *Schema) mayIdentify(c Column) bool {
	field, kind := s.Set.Fields[c.Index], c.Column.Kind
	if !s.spec.IsGuessedFeature(field) || s.prior(field) != nil ||
		c.Column.Many || kind != feature.Numeric && kind != feature.Categorical {
		return false
	}
	values, cells := s.Set.Values(c.Index), c.Summary.Cells
	repeats := s.Rows - s.allRows // skipped rows are among the counts
	for id := 1; id < values.Len(); id++ {
		switch cell := values.At(id); {
		case table.IsTypedNumber(cell):
			if _, whole := table.StyleOf(cell); !whole {
				return false
			}
		case values.Counts[id] > 1 && c.Summary.Counts[id] > 0 && !table.IsMissing(cell):
			repeats += values.Counts[id] - 1
		}
		if repeats > cells/50+s.Rows-s.labels.Cells {
			return false
		}
	}
	return true
}

package survey

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
)

// Profile describes a column in the rows that count.
type Profile struct {
	*Column
	Cells    int64   // that are not missing
	Distinct float64 // estimated, from some thousands up
	Unique   float64 // the share of cells whose value occurs once
	Runs     int64   // of equal values

	// Of numbers and times.
	Low, High    float64
	Whole        bool
	Rises, Falls int64 // from one to the next
	// Trend is 1 if they rise through the file, whatever neighbouring rows do, −1 if they fall, and else 0.
	Trend int

	// Drift is an F ratio for slow change along the file, in the values or in how they go with the label.
	Drift float64
	// ByPlace is the share of the values' variance that their eighth of the file explains.
	ByPlace float64
	// Lifetime is over how many rows a value occurs, if values come and go along the file. Else it is 0.
	Lifetime float64
	Effect
}

// IsCounter reports whether the column numbers the rows, in any order: it has unique integers, which
// leave few gaps or are called ids. Measurements that lie so close would repeat.
func (p *Profile) IsCounter() bool {
	const maxGap = 10
	dense := p.High-p.Low < maxGap*float64(p.Cells)
	return p.Kind == feature.Numeric && p.Whole && p.allDiffer() && (dense || p.NameSaysID())
}

// IsCounter is Profile.IsCounter for a column whose cells are all in its summary, with a weight of 1 each.
func IsCounter(c *feature.Column, s *feature.Summary) bool {
	p := Profile{Column: &Column{Column: c}, Low: math.Inf(1), High: math.Inf(-1), Whole: !c.Many}
	unique := int64(0)
	for id, cell := range s.All() {
		if x, ok := feature.ReadNumber(cell); ok {
			p.Low, p.High, p.Whole = min(p.Low, x), max(p.High, x), p.Whole && x == math.Trunc(x)
			p.Cells += s.Counts[id]
			unique += int64(kernel.OneIf(s.Counts[id] == 1))
		}
	}
	p.Unique = float64(unique) / float64(p.Cells)
	return p.IsCounter()
}

// IsUniqueID reports whether the column has categories, and all but no two rows have the same.
func (p *Profile) IsUniqueID() bool { return p.Kind == feature.Categorical && !p.Many && p.allDiffer() }

func (p *Profile) allDiffer() bool { return p.Cells >= 100 && p.Unique >= 0.99 }

// IsMeasurement reports whether the column has numbers with fractions.
func (p *Profile) IsMeasurement() bool { return p.Kind == feature.Numeric && !p.Many && !p.Whole }

// InRuns reports whether values repeat, and the rows of each lie together.
func (p *Profile) InRuns() bool {
	return p.Distinct >= 2 && float64(p.Runs) <= 1.2*p.Distinct && 2*p.Cells >= 3*p.Runs
}

// Direction returns 1 if the numbers never fall, −1 if they never rise, and 0 if they do both or neither.
func (p *Profile) Direction() int {
	if p.Rises > 0 && p.Falls > 0 {
		return 0
	}
	return cmp.Compare(p.Rises, p.Falls)
}

// Profiles describes some columns.
func (t *Table) Profiles(ctx context.Context, columns []*Column) ([]*Profile, error) {
	const batch = 64 // columns whose samples are in memory at once
	open := slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return c.profile != nil })
	scratch := make([]tallier, t.Workers.Size())
	for some := range slices.Chunk(open, batch) {
		mine, err := t.tallies(ctx, some, scratch)
		if err != nil {
			return nil, err
		}
		all, err := comm.AllGatherValue(ctx, t.Ranks, mine)
		if err != nil {
			return nil, err
		}
		t.Workers.For(len(some), func(_, i int) {
			total := all[0][i]
			for _, theirs := range all[1:] {
				total.append(&theirs[i])
			}
			some[i].profile = total.profile(some[i], t.Rows)
		})
	}
	profiles := make([]*Profile, len(columns))
	for i, c := range columns {
		profiles[i] = c.profile
	}
	return profiles, nil
}

// LabelProfile describes the label, whose classes stand as numbers.
func (t *Table) LabelProfile(ctx context.Context) (*Profile, error) {
	profiles, err := t.Profiles(ctx, []*Column{t.label})
	if err != nil {
		return nil, err
	}
	return profiles[0], nil
}

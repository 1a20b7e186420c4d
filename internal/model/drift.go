package model

import (
	"fmt"
	"math"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Tallies returns, by term, the counts that Drift judges. A caller may add those of other
// processes' scorers to them.
func (s *Scorer) Tallies() []feature.Tally { return s.row.Tallies }

// Drift compares what scorers met in so many rows with what training suggests, and returns a
// warning for each column that was far less known or far more often empty.
func (m *Model) Drift(scorers []*Scorer, rows int64) (warnings []string) {
	warned := map[int]bool{}
	for i, t := range m.Pipeline.Terms {
		var seen feature.Tally
		for _, s := range scorers {
			seen.Looked += s.row.Tallies[i].Looked
			seen.Found += s.row.Tallies[i].Found
		}
		p := t.Parts[0]
		if len(t.Parts) > 1 || t.Keys.Len() == 0 || warned[p.Column] {
			continue
		}
		name := table.Quote(m.Pipeline.Columns[p.Column].Name)
		switch expected := t.Coverage * float64(seen.Looked); {
		case seen.Looked == 0 && farBelow(0, min(t.Density, 1)*float64(rows)) && t.Density > 0.5 && !p.Op.OfDate():
			warnings = append(warnings,
				fmt.Sprintf("column %s is empty in every row, but was mostly filled in training", name))
		case (p.Op == feature.Category || p.Op.OfText()) && t.Coverage > 0.1 &&
			farBelow(float64(seen.Found), expected):
			warnings = append(warnings, fmt.Sprintf("column %s has many unseen values: the model knows %.0f%% of its "+
				"values here, where training suggests %.0f%%; check that it holds the same thing",
				name, 100*float64(seen.Found)/float64(seen.Looked), 100*t.Coverage))
		default:
			continue
		}
		warned[p.Column] = true
	}
	return warnings
}

// farBelow reports whether a count is under two thirds of what was expected, and beyond chance.
func farBelow(count, expected float64) bool {
	return count < expected*2/3 && expected-count > 3*math.Sqrt(expected)
}

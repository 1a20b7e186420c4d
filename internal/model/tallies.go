package model

import "github.com/covey-ml/covey/internal/feature"

// Tallies returns, by term, the counts that Drift judges. A caller may add those of other
// processes' scorers to them.
func (s *Scorer) Tallies() []feature.Tally { return s.row.Tallies }

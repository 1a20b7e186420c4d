package tabular

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
)

// Earlier is what a model that training goes on from knows of a term.
type Earlier struct {
	Parts []feature.Part // for the present columns
	Keys  *dict.Index
	// Inputs are the term's. Their edges are in the present target's units.
	Inputs []feature.Input
}

// earlier returns what is known of the term with some parts, which may be nothing.
func (t *Table) earlier(parts []feature.Part) *Earlier {
	for _, e := range t.Earlier {
		if slices.EqualFunc(e.Parts, parts, feature.Part.SameKeys) {
			return e
		}
	}
	return &Earlier{Keys: dict.NewIndex(dict.List{})}
}

// evidence is what some rows say of a key.
type evidence struct{ weight, sum, rows float64 }

func (e evidence) plus(o evidence) evidence {
	return evidence{e.weight + o.weight, e.sum + o.sum, e.rows + o.rows}
}

// recall returns by code what the earlier model's rows said, as nearly as its bins tell. It is nil without one.
func (s *statistics) recall() []evidence {
	old := s.earlier(s.term.Parts)
	count := slices.IndexFunc(old.Inputs, func(in feature.Input) bool { return in.Statistic == feature.Count })
	if count < 0 {
		return nil
	}
	mean := slices.IndexFunc(old.Inputs, func(in feature.Input) bool {
		return in.Statistic == feature.Mean && in.Class == s.class && len(in.Edges) > 0
	})
	all := make([]evidence, len(s.term.Rows))
	for code := 1; code < len(all); code++ {
		had := 1 + old.Keys.Find(s.term.Keys.At(code-1))
		if had == 0 || old.Inputs[count].Bins[had] == tree.Missing {
			continue
		}
		e := &all[code]
		e.rows = rowsOfBin(old.Inputs[count].Bins[had])
		e.weight = float64(e.rows * s.rowWeight)
		e.rows = max(e.rows, float64(s.LeastRows()))
		shrunk := s.mean
		if mean >= 0 {
			shrunk = middleOf(old.Inputs[mean].Edges, int(old.Inputs[mean].Bins[had])-1)
		}
		e.sum = float64(shrunk*(e.weight+s.smoothing)) - float64(s.smoothing*s.mean)
	}
	return all
}

// rowsOfBin undoes countBin.
func rowsOfBin(bin uint8) float64 {
	start := func(bin uint8) float64 {
		return float64(math.Float32frombits(math.Float32bits(1) + uint32(bin-1)<<22))
	}
	bin = min(bin, mostCountBin)
	return (start(bin) + start(bin+1) - 1) / 2
}

// middleOf returns that of the bin above so many edges. An outer bin is taken to be as wide as its neighbour.
func middleOf(edges []float32, above int) float64 {
	last := len(edges) - 1
	beyond := func(edge, inner, direction float32) float64 {
		width := max(math.Abs(float64(edge)-float64(inner)), 1e-3)
		return float64(edge) + float64(float64(direction)*width/2)
	}
	switch {
	case above <= 0:
		return beyond(edges[0], edges[min(1, last)], -1)
	case above > last:
		return beyond(edges[last], edges[max(last-1, 0)], 1)
	}
	return (float64(edges[above-1]) + float64(edges[above])) / 2
}

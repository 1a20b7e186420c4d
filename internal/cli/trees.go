package cli

import (
	"cmp"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// treeFacts is what train and inspect add for a model that has trees or several parts.
type treeFacts struct {
	Trees  int          `json:"trees,omitempty"`
	Leaves int          `json:"leaves,omitempty"` // the most that a tree could have
	Rate   float64      `json:"rate,omitempty"`
	Parts  []learn.Part `json:"parts,omitempty"`
}

// factsOfTrees takes the parts that training tried, or else those of the model.
func factsOfTrees(m *model.Model, tried []learn.Part) treeFacts {
	f, parts := treeFacts{Parts: tried}, m.Parts()
	for _, part := range parts {
		if trees, ok := part.Predictor.(*model.Trees); ok {
			f.Trees, f.Leaves, f.Rate = len(trees.Trees), trees.Leaves, part.Training.Rate
		}
		if tried == nil && len(parts) > 1 {
			f.Parts = append(f.Parts, learn.Part{Name: part.Predictor.ModelName(), Weight: part.Weight})
		}
	}
	return f
}

func (f treeFacts) treeRows() []row {
	if f.Leaves == 0 {
		return nil
	}
	return []row{{"trees", f.Trees}, {"leaves at most", f.Leaves}, {"rate", f.Rate}}
}

func (f treeFacts) describeParts(p *page) {
	if len(f.Parts) == 0 {
		return
	}
	rows, names := []row{{"part", "weight"}}, []metric.Name(nil)
	if first := f.Parts[0].Validation; first != nil {
		names = first.LeadingNames()
	}
	for _, name := range names {
		rows[0] = append(rows[0], name.Title)
	}
	for _, part := range f.Parts {
		r := row{part.Name, part.Weight}
		for _, name := range names {
			r = append(r, name.Of(cmp.Or(part.Validation, new(metric.Report))))
		}
		rows = append(rows, r)
	}
	p.Table(rows...)
}

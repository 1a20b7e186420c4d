package stream

import (
	"fmt"
	"sync"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// term is a family of features, with what the rows have shown of it.
type term struct {
	*feature.Term
	online.Printer
	tally
	pipeline *feature.Pipeline
	lead     *term // the first term of its column, or itself for a cross
	number   int   // in the model; −1 until a row has it
	// rowWise says that its keys come from a feature.Row. Others are made a column at a time.
	rowWise bool
	added   float64 // to the score of the row that is being sampled
}

// column is a feature column with its terms, and the crosses that start with it.
type column struct {
	*feature.Column
	pipeline *feature.Pipeline
	index    int // in the pipeline
	terms    []*term
	inRow    bool // some row-wise term reads it
}

// plan is the columns and terms. Those that the first rows did not have each get a pipeline of their own.
type plan struct {
	pipelines    []*feature.Pipeline // in the order of the model
	terms        []*term             // likewise
	classWeights []float64

	spec    featurize.Spec
	style   feature.Style
	mu      sync.Mutex
	columns map[string]*column // by table.Key
	termsOf map[*feature.Pipeline][]*term
	met     []string // the names that column was asked about
}

func newPlan(pipeline *feature.Pipeline, spec featurize.Spec, style feature.Style) *plan {
	p := &plan{spec: spec, style: style, columns: map[string]*column{}, termsOf: map[*feature.Pipeline][]*term{}}
	p.prepare(pipeline)
	p.admit(pipeline)
	return p
}

// prepare makes the columns and terms of a pipeline.
func (p *plan) prepare(pipeline *feature.Pipeline) {
	columns := make([]*column, len(pipeline.Columns))
	for i, c := range pipeline.Columns {
		columns[i] = &column{Column: c, pipeline: pipeline, index: i}
		p.columns[table.Key(c.Name)] = columns[i]
	}
	for _, own := range pipeline.Terms {
		name := ""
		for _, part := range own.Parts {
			name += fmt.Sprintf("%q %s %d,", table.Key(pipeline.Columns[part.Column].Name), part.Op, len(part.Edges))
		}
		first := columns[own.Parts[0].Column]
		for _, earlier := range first.terms { // two sets of bins may have as many edges
			if len(own.Parts) == 1 && len(earlier.Parts) == 1 && earlier.Parts[0].Op == own.Parts[0].Op {
				name += "'"
			}
		}
		t := &term{Term: own, Printer: online.NewPrinter(name, pipeline.Weighted(own)), pipeline: pipeline, number: -1}
		t.rowWise = len(own.Parts) > 1 || first.Kind == feature.Text || first.Many && first.Kind == feature.Numeric
		if t.lead = t; len(own.Parts) == 1 && len(first.terms) > 0 {
			t.lead = first.terms[0]
		}
		for _, part := range own.Parts {
			columns[part.Column].inRow = columns[part.Column].inRow || t.rowWise
		}
		first.terms, p.termsOf[pipeline] = append(first.terms, t), append(p.termsOf[pipeline], t)
	}
}

// admit gives a pipeline's terms their places in the model.
func (p *plan) admit(pipeline *feature.Pipeline) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pipelines = append(p.pipelines, pipeline)
	for _, t := range p.termsOf[pipeline] {
		t.number, p.terms = len(p.terms), append(p.terms, t)
	}
}

// column returns the feature column of a field, or nil if it is none. It is safe for concurrent use.
func (p *plan) column(f table.Field) (*column, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.met = append(p.met, f.Name); !p.spec.IsFeature(f) {
		return nil, nil
	}
	if p.columns[table.Key(f.Name)] == nil {
		pipeline := p.planLate(f)
		if err := pipeline.Columns[0].Prepare(); err != nil {
			return nil, err
		}
		p.prepare(pipeline)
	}
	return p.columns[table.Key(f.Name)], nil
}

// planLate plans a column without seeing its values. Unless its kind is known, numbers are binned by powers
// of two and other cells are categories.
func (p *plan) planLate(f table.Field) *feature.Pipeline {
	declared := p.spec.Declared(f.Name)
	c := &feature.Column{Name: f.Name, Kind: declared.Kind, Many: f.Form.Many(), Shape: f.Shape, Version: feature.Version}
	switch {
	case f.Form == table.Sparse:
		c.Kind = feature.Sparse
	case c.Kind == feature.Date:
		c.DateFormat, c.Timezone = declared.DateFormat, p.spec.Timezone
	case c.Kind != "":
	case f.Form == table.Prose:
		c.Kind = feature.Text
	case f.Form == table.List && !f.Floats:
		c.Kind = feature.Categorical
	default:
		c.Kind, c.Words = feature.Numeric, !c.Many
	}
	pipeline := &feature.Pipeline{Columns: []*feature.Column{c}}
	parts := feature.Plan(0, c, feature.Numbers{Histogram: new(histogram.Histogram)}, p.style)
	if c.Kind == feature.Numeric && !c.Many {
		parts = append(parts, feature.Part{Op: feature.Log2})
	}
	for i := range parts {
		pipeline.Append(&feature.Term{Parts: parts[i : i+1]})
	}
	return pipeline
}

// pipeline returns one of all admitted terms, without keys.
func (p *plan) pipeline() *feature.Pipeline {
	all := new(feature.Pipeline)
	for _, own := range p.pipelines {
		all.Adopt(own, own.Terms)
	}
	for _, t := range all.Terms {
		t.Keys = dict.List{}
	}
	return all
}

package featurize

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// FewerFeatures is a remedy for a lack of memory once keys have been counted.
const FewerFeatures = "make fewer features with --ignore, --min-count or --l1"

// Options shape the features.
type Options struct {
	Style feature.Style
	// MinCount is the fewest rows that give a feature. If it is 0, two are needed from manyRows up.
	MinCount float64
	// MinL1 is the smallest L1 penalty that will be used, if every row's first derivative is
	// within ±1. A feature whose rows weigh no more than that can never leave zero, and is left out.
	MinL1 float64
	// Dense allows dense blocks, and Centered their centring, which needs an intercept.
	Dense, Centered bool
	// Kept is an earlier pipeline whose columns keep their terms, bin edges included.
	Kept *feature.Pipeline
	// Pager may be Env's, if no model will hold the design's own pipeline. It then has the features' names and counts.
	Pager *spill.Pager

	pipelineOnly bool // no matrix is made
	noSpikes     bool // only integers that recur have exact values
	withoutTexts bool // columns of one text get no terms
}

// Design is a pipeline with its matrix. Slots relates their features.
type Design struct {
	*Schema
	Pipeline *feature.Pipeline
	Matrix   *matrix.Matrix
	Live     int64 // rows that have weight, on all ranks
	// Features counts the features that occur often enough, those that MinL1 left out included.
	Features int
	Cells    float64 // the weight of all features' occurrences

	options     Options
	classWeight []float64
	firstRows   []int64      // by group, the number of its first row that has weight
	labelRows   []spill.Blob // by group, each row's class or number
	labelPoints []weighted   // the labels in rising order; each of many numbers stands for those near it
	unit        float64      // what one row weighs when occurrences are counted
	mass        float64      // of all rows, without class weights
	terms       []*termData
	columns     []*codedColumn
}

// termData is what is known of a term beyond the pipeline.
type termData struct {
	*feature.Term
	ones        bool      // it is sparse, and all its values are 1
	occurring   int       // features before screening
	total       float64   // the weight of all its keys, kept or not
	weights     []float64 // of each feature's rows
	codeWeights []float64 // the same, after a 0
	variances   []float64 // of each feature's scaled values over all rows; nil if they are 0 or 1
	dense       []denseFeature
	scales      []float64 // nil means 1
	bag         *bagSource
	slots       []int32 // each feature's number in the matrix
}

// Slots returns the matrix's number for each feature of the pipeline's i-th term.
func (d *Design) Slots(i int) []int32 { return d.terms[i].slots }

// number gives a term's feature the next number in the matrix.
func (d *Design) number(t *termData, j int) {
	scale := 1.0
	if t.scales != nil {
		scale = t.scales[j]
	}
	t.slots[j], d.Matrix.Scales = int32(d.Matrix.Features()), append(d.Matrix.Scales, scale)
}

// Build makes the terms of every surveyed column.
func Build(ctx context.Context, s *Schema, o Options) (*Design, error) {
	d := &Design{Schema: s, Pipeline: new(feature.Pipeline), Matrix: &matrix.Matrix{Total: s.allRows, Scales: []float64{1}}, options: o}
	var err error
	if d.classWeight, err = ClassWeights(s.Label, s.spec.ClassWeight); err != nil {
		return nil, err
	}
	if err := d.numberRows(ctx); err != nil {
		return nil, err
	}
	if err := d.readLabels(ctx); err != nil {
		return nil, err
	}
	total := int64(0)
	for _, count := range s.labels.Counts {
		total += count
	}
	d.mass = float64(total) * s.labels.Unit
	d.unit = min(1, d.mass/float64(d.Live))
	for _, g := range s.Set.Groups {
		d.Matrix.Rows = append(d.Matrix.Rows, g.Rows)
	}
	for _, c := range s.Columns {
		d.Pipeline.Columns = append(d.Pipeline.Columns, c.Column)
	}
	if err := d.planColumns(ctx); err != nil {
		return nil, err
	}
	var terms []*feature.Term
	for i, c := range s.Columns {
		for j := range c.parts {
			terms = append(terms, &feature.Term{Parts: c.parts[j : j+1 : j+1]})
		}
		s.Columns[i].parts = nil
	}
	return d, d.Add(ctx, terms)
}

// Release lets go of the dataset's cells and dictionaries, after which no term can be added. It
// returns the memory that had been reserved for them.
func (d *Design) Release() int64 {
	d.Set.Release()
	for i := range d.Columns {
		d.Columns[i].Summary, d.Columns[i].levels, d.Columns[i].reader = nil, nil, nil
	}
	for _, c := range d.columns {
		c.set, c.summary, c.levels, c.rows = nil, nil, nil, nil
	}
	d.scratch, d.table, d.identifiers = nil, nil, nil
	return d.reserved
}

// Add finds the keys of new terms, and appends the terms to the pipeline and their features to the
// matrix. A column's own terms must lie together.
func (d *Design) Add(ctx context.Context, terms []*feature.Term) error {
	data := make([]*termData, len(terms))
	var columns []*codedColumn
	var derived []*termData
	for i, t := range terms {
		data[i] = &termData{Term: t}
		c := d.Columns[t.Parts[0].Column]
		switch {
		case len(t.Parts) > 1 || d.Pipeline.Many(t) && c.Column.Kind != feature.Sparse:
			derived = append(derived, data[i])
		case len(columns) > 0 && columns[len(columns)-1].index == c.Index:
			columns[len(columns)-1].terms = append(columns[len(columns)-1].terms, data[i])
		default:
			columns = append(columns, d.coded(c, data[i:i+1:i+1]))
		}
	}
	more, err := d.derive(ctx, derived)
	if err != nil {
		return err
	}
	columns = append(columns, more...)
	if err := d.countRows(ctx, columns); err != nil {
		return err
	}
	if err := d.findIndicators(ctx, columns); err != nil {
		return err
	}
	d.pageFeatures(columns)
	largestFirst := slices.SortedStableFunc(slices.Values(columns), func(a, b *codedColumn) int { return b.summary.Len() - a.summary.Len() })
	d.env.Workers.For(len(columns), func(_, i int) { d.code(largestFirst[i]) })
	size, largest := int64(0), ""
	for _, t := range data {
		if !d.options.Pager.Started() || t.bag != nil || 4*t.Keys.Len() < spill.MinPaged {
			size += perFeature * int64(t.Keys.Len())
		}
		if !d.options.Pager.Started() || t.Keys.TextSize() < spill.MinPaged {
			size += t.Keys.Size()
		}
	}
	if len(data) > 0 {
		t := slices.MaxFunc(data, func(a, b *termData) int { return a.Keys.Len() - b.Keys.Len() })
		largest = ", above all those of " + table.Quote(d.Pipeline.Title(t.Term)) + ","
	}
	if err := d.env.Reserve(size, "the features"+largest, FewerFeatures); err != nil {
		return err
	}
	if err := d.measureValues(ctx, data); err != nil {
		return err
	}
	added := 0
	for _, t := range data {
		added += t.Keys.Len()
	}
	d.Matrix.Scales = spill.Grow(d.options.Pager, d.Matrix.Scales, added)
	for _, t := range data {
		d.Pipeline.Append(t.Term)
		d.Features += t.occurring
		t.slots = spill.Make[int32](d.options.Pager, len(t.weights))
		for j, weight := range t.weights {
			if d.Cells += weight; t.bag == nil {
				d.number(t, j)
			}
		}
	}
	d.terms, d.columns = append(d.terms, data...), append(d.columns, columns...)
	if d.options.pipelineOnly {
		return nil
	}
	if err := d.addOneHot(ctx, columns); err != nil {
		return err
	}
	if err := d.addDense(ctx, data); err != nil {
		return err
	}
	if err := d.addBundles(ctx, data); err != nil {
		return err
	}
	err = d.addBlocks(ctx, data)
	for _, t := range data {
		t.bag = nil
	}
	return err
}

// perFeature is the bytes of a feature's weight, scale, slot and position.
const perFeature = 36

// pageFeatures starts the pager if the features of some columns may be too many to hold.
func (d *Design) pageFeatures(columns []*codedColumn) {
	const perName = 16
	recurring := 0
	for _, c := range columns {
		for _, count := range c.counts() {
			if float64(count)*c.summary.Unit > d.unit {
				recurring++
			}
		}
	}
	if d.options.Pager != nil {
		d.env.Pages((perFeature+perName)*int64(recurring), 0)
	}
}

// codedColumn is a column of a dataset with the terms that follow from its values.
type codedColumn struct {
	set     *colstore.Dataset
	index   int
	column  *feature.Column // nil for a derived column, whose values are its one term's keys
	summary *feature.Summary
	levels  *levels // if set, they take the place of the summary's ids
	rows    []int64 // by level or id, how many rows have it; nil if each row weighs 1
	single  bool    // it is sparse, and a row has at most one cell, of value 1
	terms   []*termData
	oneHot  []*columnGroup
}

func (d *Design) coded(c Column, terms []*termData) *codedColumn {
	return &codedColumn{set: d.Set, index: c.Index, column: c.Column, summary: c.Summary, levels: c.levels, terms: terms}
}

// counts returns the weight of each level or id, in the summary's unit.
func (c *codedColumn) counts() []int64 {
	if c.levels != nil {
		return c.levels.counts
	}
	return c.summary.Counts
}

// mapped returns a reader that yields to[id] for each level or id.
func (c *codedColumn) mapped(to []uint32) chunkReader {
	if c.levels != nil {
		return c.levels.reader(c.set, c.index, to, nil)
	}
	if c.single {
		return singleReader{c.set.Mapped(c.index, to)}
	}
	return c.set.Mapped(c.index, to)
}

// bag returns the source of a term that goes into blocks.
func (c *codedColumn) bag(t *termData, m mapping, weighted bool) *bagSource {
	if c.levels == nil {
		return &bagSource{column: c, reader: c.set.Reader(c.index), mapping: m, weighted: weighted}
	}
	var line *feature.Part
	if t.Parts[0].Op == feature.Linear && m.valueOf == nil {
		line = &t.Parts[0]
	}
	return &bagSource{reader: c.levels.reader(c.set, c.index, c.identity(), line), mapping: m, weighted: weighted}
}

// identity maps each level or id to itself.
func (c *codedColumn) identity() []uint32 {
	same := spill.Make[uint32](c.set.Pager, len(c.counts()))
	for level := range same {
		same[level] = uint32(level)
	}
	return same
}

// Mass returns the weight of all rows, without class weights.
func (d *Design) Mass() float64 { return d.mass }

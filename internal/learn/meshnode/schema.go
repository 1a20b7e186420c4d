package meshnode

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/sketch"
	"github.com/covey-ml/covey/internal/feature/survey"
	"github.com/covey-ml/covey/internal/learn/neural"
	"github.com/covey-ml/covey/internal/run"
)

// This file has the nodes agree on a new net. The code that sends summaries is never given a
// node's rows, only their sketch.

// schemaAgreement is the state of agreeOnNet.
type schemaAgreement struct {
	env      *run.Env
	group    comm.Group
	options  *config.Values
	spec     featurize.Spec
	set      *colstore.Dataset
	wanted   []int             // of set's columns
	columns  []*feature.Column // by wanted
	counters []string          // the columns that number the rows on every node
}

// agreeOnNet is neural.NewNet for rows that must stay here. It leaves their wanted columns loaded.
func (n *node) agreeOnNet(ctx context.Context, group comm.Group, set *colstore.Dataset) (*neural.Net, error) {
	env := n.env
	a := &schemaAgreement{env: env, group: group, options: n.job.Options, spec: config.Spec(n.job.Options), set: set}
	if err := a.agreeOnFields(ctx, n.job.Input.Shared); err != nil {
		return nil, public(err)
	}
	a.wanted = slices.DeleteFunc(set.Columns(), func(i int) bool { return !a.spec.Wants(set.Fields[i]) })
	if err := env.Budget.Reserve(2*set.LoadCost(a.wanted, env.Threads), set.DescribeValues(a.wanted)); err != nil {
		return nil, err
	}
	if err := set.Load(ctx, env.Workers, comm.Alone(), a.wanted); err != nil {
		return nil, err
	}
	for _, column := range a.wanted { // a sketch is made from the count of each value
		if err := ingest.Untype(ctx, env, set, column); err != nil {
			return nil, err
		}
	}
	if err := a.agreeOnKinds(ctx); err != nil {
		return nil, err
	}
	minCount := minCount(a.options)
	env.Notef("a category or word is told to other nodes, and can be a feature, "+
		"only if some node has it in %d rows (--min-count)", minCount)
	sketches := make([]*sketch.Column, len(a.wanted))
	env.Workers.For(len(a.wanted), func(_, k int) { sketches[k] = a.sketchOf(a.wanted[k], a.columns[k], minCount) })
	sketched, err := ingest.Request{Want: a.spec.Wants}.Import(ctx, env, sketch.Source(set, sketches))
	if err != nil {
		return nil, err
	}
	sketched.Naming, sketched.Reading = set.Naming, set.Reading
	private := colstore.PrivateGroup{Group: group}
	net, err := neural.NewNet(ctx, env.WithRanks(private), n.job, sketched, a.sketchSpec())
	if err != nil {
		return nil, public(err)
	}
	net.ReleaseDesign(env)
	return net, public(a.restoreColumns(ctx, private, net, sketches))
}

// minCount returns in how many of a node's rows a value must be for the others to be told of it.
func minCount(o *config.Values) int64 {
	return int64(max(sketch.MinCount, min(config.MinCount.Get(o), math.MaxInt32)))
}

// sketchSpec says what the columns of the sketch are.
func (a *schemaAgreement) sketchSpec() featurize.Spec {
	spec := a.spec
	spec.Kinds = nil
	spec.SplitText = true
	if len(a.counters) > 0 && len(a.counters)+1 < len(a.columns) { // a feature is left beside the label
		spec.Ignore = slices.Concat(spec.Ignore, a.counters)
		a.env.Notef("counters, which are no features (--numeric): %s", feature.QuoteList(a.counters))
	}
	spec.SkipBadRows = true // the rows themselves are checked when they are encoded
	for k, c := range a.columns {
		f := a.set.Fields[a.wanted[k]]
		if c.Kind != feature.Sparse && (f.Role == table.Plain || a.spec.Declared(f.Name).Kind != "") {
			spec.Kinds = append(spec.Kinds, featurize.Declared{Name: c.Name, Kind: c.Kind})
		}
	}
	return spec
}

// agreeOnFields refuses tables with other columns, and gives all nodes the same order of them.
func (a *schemaAgreement) agreeOnFields(ctx context.Context, shared bool) error {
	var names []string
	for _, f := range a.set.Fields {
		if a.set.Naming != table.ByKey && !shared && a.spec.Wants(f) {
			names = append(names, table.Key(f.Name))
		}
	}
	all, err := comm.AllGatherValue(ctx, a.group, names)
	if err != nil {
		return err
	}
	for rank, theirs := range all {
		for other := 0; other < len(all) && len(theirs) > 0; other++ {
			if i := slices.IndexFunc(all[other], func(name string) bool { return !slices.Contains(theirs, name) }); i >= 0 {
				return fmt.Errorf("rank %d has a column %s, and rank %d has none; "+
					"give all nodes the same columns, or choose some with --columns", other, table.Quote(all[other][i]), rank)
			}
		}
	}
	return a.set.Agree(ctx, a.group)
}

// vote is how one node would read a column. Its kind is empty if the column is.
type vote struct {
	Kind               feature.Kind
	DateFormat         string
	Words, Zoned, Bare bool
	Counter            bool
}

// agreeOnKinds has each node infer the kinds from its own values, and settles their differences.
func (a *schemaAgreement) agreeOnKinds(ctx context.Context) error {
	a.columns = make([]*feature.Column, len(a.wanted))
	doubts := make([]error, len(a.wanted))
	mine := make([]vote, len(a.wanted))
	a.env.Workers.For(len(a.wanted), func(_, k int) { a.columns[k], mine[k], doubts[k] = a.infer(a.wanted[k]) })
	all, err := comm.AllGatherValue(ctx, a.group, mine)
	for k := 0; k < len(a.columns) && err == nil; k++ {
		err = a.countVotes(all, k)
	}
	if err != nil {
		return public(err)
	}
	for k, c := range a.columns {
		settled := c.Kind != feature.Sparse && (c.Kind != feature.Date || c.DateFormat != "") && !c.Many
		if !settled && doubts[k] != nil {
			return doubts[k]
		}
	}
	return nil
}

func (a *schemaAgreement) infer(column int) (*feature.Column, vote, error) {
	f := a.set.Fields[column]
	values, declared := feature.NewSummary(a.set.Values(column)), a.spec.Declared(f.Name)
	c, doubt := feature.InferColumn(f, values, feature.Given{
		Kind: cmp.Or(declared.Kind, feature.GuessKind(f, values)), DateFormat: declared.DateFormat,
		Timezone: a.spec.Timezone, Strict: declared.Kind != "", Rows: a.set.Rows(),
	})
	if c.Words && !a.isLabel(column) {
		a.env.Warnf("column %s has %s, which is not %s as the rest of it is, so such words count as missing; "+
			"pass --%[3]s %[4]s to make them bad rows", table.Quote(f.Name), table.Quote(values.At(c.FirstWord(values))), c.Kind, f.Name)
	}
	for _, cell := range values.All() {
		if !table.IsMissing(cell) {
			return c, vote{c.Kind, c.DateFormat, c.Words, c.Zoned, c.Bare, survey.IsCounter(c, values)}, doubt
		}
	}
	return c, vote{}, doubt
}

func (a *schemaAgreement) countVotes(all [][]vote, k int) error {
	c := a.columns[k]
	var agreed vote
	var words, zoned, bare bool
	counter := a.spec.IsGuessedFeature(a.set.Fields[a.wanted[k]]) && !a.isLabel(a.wanted[k])
	for rank, votes := range all {
		v := votes[k]
		counter = counter && (v.Counter || v.Kind == "")
		words, zoned, bare = words || v.Words, zoned || v.Zoned, bare || v.Bare
		switch {
		case v.Kind == "" || v.Kind == agreed.Kind && v.DateFormat == agreed.DateFormat:
		case agreed.Kind == "":
			agreed = v
		case v.Kind == feature.Text || agreed.Kind == feature.Text:
			agreed = vote{Kind: feature.Text}
		case v.Kind != agreed.Kind:
			if rank == a.group.Rank() && !a.isLabel(a.wanted[k]) {
				a.env.Warnf("column %s is %s on rank %d and %s on others, so it is read as categories; name its kind to choose",
					table.Quote(c.Name), v.Kind, rank, agreed.Kind)
			}
			agreed = vote{Kind: feature.Categorical}
		case v.DateFormat != "" && agreed.DateFormat != "":
			return fmt.Errorf("column %s has dates in the order %s on rank %d and %s on others; write them one way",
				table.Quote(c.Name), v.DateFormat, rank, agreed.DateFormat)
		default:
			agreed.DateFormat = cmp.Or(agreed.DateFormat, v.DateFormat)
		}
	}
	if counter && agreed.Kind != "" {
		a.counters = append(a.counters, c.Name)
	}
	if agreed.Kind != "" {
		c.Kind, c.DateFormat = agreed.Kind, agreed.DateFormat
	}
	c.Words = words && (c.Kind == feature.Numeric || c.Kind == feature.Date)
	if c.Kind == feature.Date {
		c.Timezone, c.Zoned, c.Bare = a.spec.Timezone, zoned, bare
	}
	if c.Zoned && c.Bare {
		return fmt.Errorf("column %s has times with a zone on some nodes and without on others; "+
			"pass --timezone with the zone of the latter", table.Quote(c.Name))
	}
	return c.Prepare()
}

// isLabel reports whether the schema will take a column for the label.
func (a *schemaAgreement) isLabel(column int) bool {
	const spellings = 4 // of two classes and of a missing label
	set := a.set
	label := slices.IndexFunc(set.Fields, func(f table.Field) bool { return f.Role == table.Label })
	switch {
	case a.spec.Label != "":
		return column == set.Column(a.spec.Label)
	case label >= 0:
		return column == label
	case set.Column("label") >= 0:
		return column == set.Column("label")
	}
	return set.Naming == table.ByPosition && column == set.Column("c1") && set.Values(column).Len() <= 1+spellings
}

func (a *schemaAgreement) sketchOf(column int, c *feature.Column, minCount int64) *sketch.Column {
	const manyNumbers = 50 // even in pairs, they are too many to be taken for classes
	values, spec := a.set.Values(column), a.spec
	switch {
	case a.isLabel(column):
		mayBeSoft := spec.Loss == loss.Logistic && c.Kind == feature.Numeric
		mayBeNumbers := (!spec.Loss.Classifies() || mayBeSoft) && len(spec.Positive) == 0 && (c.Kind == feature.Numeric || spec.Loss != "")
		if mayBeNumbers && values.Len() > manyNumbers {
			return sketch.Numbers(column, values)
		}
		return sketch.Frequent(column, values, 1)
	case a.set.Fields[column].Role == table.Weight || column == a.set.Column(spec.Weight) || c.Kind == feature.Numeric:
		return sketch.Numbers(column, values)
	case c.Shape != nil && (config.ModelName(a.options) == config.CNN || len(a.set.Fields) <= 2):
		return sketch.Frequent(column, values, math.MaxInt64) // an image's features follow from its shape
	case c.Kind == feature.Date:
		return sketch.Dates(column, values, c)
	case c.Kind == feature.Text:
		return sketch.Words(column, values, neural.Ngrams(a.options), minCount)
	}
	return sketch.Frequent(column, values, minCount)
}

// restoreColumns turns a pipeline for the sketch into one for the rows.
func (a *schemaAgreement) restoreColumns(ctx context.Context, group comm.Group, net *neural.Net, sketches []*sketch.Column) error {
	counts := make([][2]int64, len(sketches))
	for k, s := range sketches {
		counts[k] = [2]int64{s.Kept, s.Total}
	}
	if err := group.AllReduce(ctx, kernel.View[int64](counts)); err != nil {
		return err
	}
	pipeline := net.Model.Pipeline
	kept := make([]float64, len(pipeline.Columns)) // the share of each one's cells
	for k, c := range a.columns {
		i := pipeline.Column(c.Name)
		if i < 0 {
			continue
		}
		kept[i] = float64(counts[k][0]) / float64(max(counts[k][1], 1))
		if net.Pixels {
			kept[i] = 1
		}
		column := pipeline.Columns[i]
		column.Many, column.Words = c.Many, c.Words
		column.DateFormat, column.Zoned, column.Bare = c.DateFormat, c.Zoned, c.Bare
		if err := column.Prepare(); err != nil {
			return err
		}
	}
	for _, term := range pipeline.Terms {
		for _, part := range term.Parts {
			term.Coverage *= kept[part.Column]
		}
	}
	return nil
}

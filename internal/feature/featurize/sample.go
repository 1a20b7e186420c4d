package featurize

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// Sampled is what a model's profile is made from: some of the training rows, and the weight of each class in all.
type Sampled struct {
	table.Sample
	Naming  table.Naming
	Classes *ClassTotals // nil if only the rows tell
}

// ClassTotals sums the weights of rows by class, in a way that their order does not change.
type ClassTotals struct {
	Rows    []int64 // those that weigh 1
	Others  []metric.Sum
	Squares metric.Sum // of the others' weights
}

// NewClassTotals returns those of no rows, or nil unless each row has one class.
func NewClassTotals(label *feature.Label) *ClassTotals {
	if kind := label.Task(); kind != task.Binary && kind != task.Multiclass {
		return nil
	}
	return &ClassTotals{Rows: make([]int64, len(label.Classes))}
}

// Add takes a row.
func (c *ClassTotals) Add(class int, weight float64) {
	if weight == 1 {
		c.Rows[class]++
	} else if weight > 0 {
		c.other(class).Add(weight)
		c.Squares.Add(weight * weight)
	}
}

func (c *ClassTotals) other(class int) *metric.Sum {
	if c.Others == nil {
		c.Others = make([]metric.Sum, len(c.Rows))
	}
	return &c.Others[class]
}

func (c *ClassTotals) merge(other *ClassTotals) {
	for class, rows := range other.Rows {
		c.Rows[class] += rows
	}
	for class := range other.Others {
		c.other(class).Merge(&other.Others[class])
	}
	c.Squares.Merge(&other.Squares)
}

// Weights returns that of each class, and the sum of the rows' squared weights.
func (c *ClassTotals) Weights() (weights []float64, squares float64) {
	squares = c.Squares.Value()
	for class, rows := range c.Rows {
		weights, squares = append(weights, float64(rows)), squares+float64(rows)
		if c.Others != nil {
			weights[class] += c.Others[class].Value()
		}
	}
	return weights, squares
}

// Sampled returns that of all ranks' rows that have weight.
func (s *Schema) Sampled(ctx context.Context) (*Sampled, error) {
	return takeSample(ctx, s.env, s.Set, s.weights, s.Label, s.LabelColumn)
}

// SampleOf is Schema.Sampled for a dataset that has no schema, and so takes all rows to weigh 1. labelColumn is −1 if
// they do not.
func SampleOf(ctx context.Context, env Env, set *colstore.Dataset, label *feature.Label, labelColumn int) (
	*Sampled, error) {
	return takeSample(ctx, env, set, nil, label, labelColumn)
}

// sampler is the state of takeSample.
type sampler struct {
	set         *colstore.Dataset
	weights     matrix.Floats
	columns     []int // those that are loaded
	sample      *Sampled
	labelColumn int
	classOf     []int // by the label's id; −1 for none. It is nil if classes are not counted.
}

// samplerScratch is one goroutine's.
type samplerScratch struct {
	chunk   colstore.Chunk
	buffer  []byte
	classes *ClassTotals
}

func takeSample(ctx context.Context, env Env, set *colstore.Dataset, weights matrix.Floats, label *feature.Label,
	labelColumn int) (*Sampled, error) {
	s := &sampler{set: set, weights: weights, sample: &Sampled{Naming: set.Naming}, labelColumn: labelColumn}
	for i, f := range set.Fields {
		if s.sample.Fields = append(s.sample.Fields, f); set.Values(i) != nil {
			s.columns = append(s.columns, i)
		}
	}
	s.findClasses(label)
	scratch := make([]samplerScratch, env.Workers.Size())
	for i := 0; i < len(scratch) && s.classOf != nil; i++ {
		scratch[i].classes = NewClassTotals(label)
	}
	firsts := make([]int64, len(set.Groups)+1)
	err := env.Workers.ForErr(ctx, len(set.Groups), func(worker, group int) (err error) {
		firsts[group+1], err = s.count(&scratch[worker], group)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := s.number(ctx, env.Ranks, firsts); err != nil {
		return nil, err
	}
	rows := make([][]table.SampledRow, len(set.Groups))
	err = env.Workers.ForErr(ctx, len(set.Groups), func(worker, group int) (err error) {
		rows[group], err = s.take(&scratch[worker], group, firsts[group], firsts[group+1])
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(scratch) && s.classOf != nil; i++ {
		scratch[0].classes.merge(scratch[i].classes)
	}
	return s.sample, s.gather(ctx, env.Ranks, slices.Concat(rows...), scratch[0].classes)
}

func (s *sampler) findClasses(label *feature.Label) {
	if s.labelColumn < 0 || NewClassTotals(label) == nil {
		return
	}
	values := s.set.Values(s.labelColumn)
	s.classOf = make([]int, values.Len())
	for id := range s.classOf {
		class, err := label.Parse(values.At(id))
		if s.classOf[id] = int(class); err != nil || table.IsTyped(values.At(id)) {
			s.classOf[id] = -1
		}
	}
}

// count returns how many of a group's rows have weight, and adds up their classes.
func (s *sampler) count(w *samplerScratch, group int) (live int64, err error) {
	weights, err := s.weights.Read(group, &w.buffer)
	live = table.Weighty(s.set.Groups[group].Rows, weights)
	if err != nil || s.classOf == nil {
		return live, err
	}
	if err := s.set.Reader(s.labelColumn).Read(group, &w.chunk); err != nil {
		return 0, err
	}
	for i, id := range w.chunk.IDs {
		if class := s.classOf[id]; class >= 0 && weights == nil {
			w.classes.Rows[class]++
		} else if class >= 0 {
			w.classes.Add(class, float64(weights[w.chunk.Row(i)]))
		}
	}
	return live, nil
}

// number turns the count of each group's rows, which follows a 0, into the number of its first among those of all ranks.
func (s *sampler) number(ctx context.Context, ranks comm.Group, firsts []int64) error {
	var mine int64
	for _, rows := range firsts {
		mine += rows
	}
	byRank, err := comm.AllGatherValue(ctx, ranks, mine)
	for rank, rows := range byRank {
		if s.sample.Total += rows; rank < ranks.Rank() {
			firsts[0] += rows
		}
	}
	for group := 1; group < len(firsts); group++ {
		firsts[group] += firsts[group-1]
	}
	return err
}

// take returns the sample's rows in a group, whose rows with weight have a range of numbers.
func (s *sampler) take(w *samplerScratch, group int, from, to int64) (taken []table.SampledRow, err error) {
	weights, err := s.weights.Read(group, &w.buffer)
	taken, rows := table.Take(&s.sample.Sample, from, to-from, weights)
	for _, column := range s.columns {
		values := s.set.Values(column)
		err = cmp.Or(err, s.set.Reader(column).Pick(group, rows, &w.chunk, func(i int, id uint32, value float64) {
			taken[i].AddCell(column, values.At(int(id)), value)
		}))
	}
	return taken, err
}

// gather gives the sample all ranks' rows and classes.
func (s *sampler) gather(ctx context.Context, ranks comm.Group, rows []table.SampledRow, classes *ClassTotals) error {
	s.sample.Rows, s.sample.Classes = rows, classes
	if s.sample.Thin(); ranks.Size() == 1 {
		return nil
	}
	defer s.sample.Thin()
	all, err := comm.AllGatherValue(ctx, ranks, *s.sample)
	if err != nil {
		return err
	}
	s.sample.Fields, s.sample.Rows, s.sample.Classes = nil, nil, all[0].Classes
	for rank, theirs := range all {
		s.sample.Append(&theirs.Sample)
		s.sample.Naming = max(s.sample.Naming, theirs.Naming)
		if theirs.Classes == nil && len(theirs.Fields) > 0 {
			s.sample.Classes = nil
		} else if rank > 0 && s.sample.Classes != nil && theirs.Classes != nil {
			s.sample.Classes.merge(theirs.Classes)
		}
	}
	return nil
}

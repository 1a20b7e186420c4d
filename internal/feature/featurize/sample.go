package featurize

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/parallel"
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
	rows, err := s.take(ctx, env.Workers, scratch, firsts)
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(scratch) && s.classOf != nil; i++ {
		scratch[0].classes.merge(scratch[i].classes)
	}
	return s.sample, s.gather(ctx, env.Ranks, rows, scratch[0].classes)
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

// take returns the sample's rows on this rank, given the number of each group's first. It thins them as it adds
// columns, since a wide table's would otherwise take far more than is kept.
func (s *sampler) take(ctx context.Context, workers *parallel.Pool, scratch []samplerScratch, firsts []int64) (
	[]table.SampledRow, error) {
	const columnsAtOnce = 512
	taken, indexes := make([][]table.SampledRow, len(s.set.Groups)), make([][]int, len(s.set.Groups))
	err := workers.ForErr(ctx, len(taken), func(worker, group int) error {
		weights, err := s.weights.Read(group, &scratch[worker].buffer)
		taken[group], indexes[group] = table.Take(&s.sample.Sample, firsts[group], firsts[group+1]-firsts[group], weights)
		return err
	})
	for columns := range slices.Chunk(s.columns, columnsAtOnce) {
		if err != nil {
			break
		}
		s.thin(taken, indexes)
		err = workers.ForErr(ctx, len(taken), func(worker, group int) error {
			return s.addCells(&scratch[worker], group, columns, taken[group], indexes[group])
		})
	}
	return slices.Concat(taken...), err
}

func (s *sampler) addCells(w *samplerScratch, group int, columns []int, taken []table.SampledRow, indexes []int) (err error) {
	for _, column := range columns {
		values := s.set.Values(column)
		err = cmp.Or(err, s.set.Reader(column).Pick(group, indexes, &w.chunk, func(i int, id uint32, value float64) {
			taken[i].AddCell(column, values.At(int(id)), value)
		}))
	}
	return err
}

// thin leaves each group the rows, and their indexes, that the sample still has room for.
func (s *sampler) thin(taken [][]table.SampledRow, indexes [][]int) {
	s.sample.Rows = slices.Concat(taken...)
	s.sample.Thin()
	left := s.sample.Rows
	for group, rows := range taken {
		kept := 0
		for i, row := range rows {
			if len(left) > 0 && left[0].Number == row.Number {
				rows[kept], indexes[group][kept], left = row, indexes[group][i], left[1:]
				kept++
			}
		}
		taken[group], indexes[group] = slices.Delete(rows, kept, len(rows)), indexes[group][:kept]
	}
	s.sample.Rows = nil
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

package colstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// dictionary is one part's values of a column.
type dictionary struct {
	load    func(*spill.Pager) (*dict.Counted, error)
	forget  func() // if not nil, frees what load returns
	ordered bool   // already as dict.Merge would leave it
	values  int    // how many
	size    int64  // in memory, once loaded
}

type column struct {
	wanted   bool // its cells were kept, on some rank
	sources  []dictionary
	values   *dict.Counted
	renumber [][]uint32 // from each source's ids to those of values; nil where they agree
	text     *Dataset   // if set, its only column replaces this one: see Replace
}

// Values returns the dictionary of a loaded column, whose ids are the same on every rank.
func (d *Dataset) Values(column int) *dict.Counted { return d.columns[column].values }

// Unloaded returns how many values the largest of a column's dictionaries has, and the bytes of text in them all.
func (d *Dataset) Unloaded(column int) (values int, text int64) {
	for _, s := range d.columns[column].sources {
		values, text = max(values, s.values), text+s.size-dict.ValueSize*int64(s.values)
	}
	return values, text
}

// LoadCost estimates the peak memory of loading columns on the given number of goroutines.
func (d *Dataset) LoadCost(columns []int, workers int) int64 {
	return d.loadCost(columns, workers, false)
}

// PagedLoadCost is LoadCost with a Pager that has started.
func (d *Dataset) PagedLoadCost(columns []int, workers int) int64 {
	return d.loadCost(columns, workers, true)
}

// columnCost is the memory of a column beside its values, here and in training.
func columnCost(naming table.Naming) int64 {
	if naming == table.ByKey {
		return 2 << 10
	}
	return 10 << 10 // it has a cell in every row of a batch, and of a model's sample
}

func (d *Dataset) loadCost(columns []int, workers int, paged bool) int64 {
	const renumbering, sorting = 4, 48 // bytes a value
	bookkeeping := columnCost(d.Naming)
	var kept int64
	var transient []int64
	for _, i := range columns {
		var size, values int64
		for _, s := range d.columns[i].sources {
			size += s.size
			values += int64(s.values)
		}
		if paged && d.columns[i].isLarge(true) {
			kept += bookkeeping
			transient = append(transient, d.columns[i].largestSources(workers)...)
			continue
		}
		kept += bookkeeping + size + renumbering*values
		transient = append(transient, size+sorting*values)
	}
	slices.Sort(transient)
	for _, size := range transient[max(0, len(transient)-workers):] {
		kept += size
	}
	return kept
}

// ExchangeCost estimates the memory that a round of merging columns over ranks takes under a pager.
func (d *Dataset) ExchangeCost(columns []int, workers int) int64 {
	values := int64(1)
	for _, i := range columns {
		values += int64(d.columns[i].distinct())
	}
	return d.LoadCost(columns, workers)/values*min(values, int64(roundValues/2)) + 4*values
}

// largestSources returns the memory that reading each of a column's n largest dictionaries takes under a pager.
func (c *column) largestSources(n int) (sizes []int64) {
	for _, s := range c.sources {
		sizes = append(sizes, s.size)
	}
	if c.isMerged() { // its ends and counts go straight to the pager
		sizes[0] -= 12 * int64(c.distinct())
	}
	slices.Sort(sizes)
	return sizes[max(0, len(sizes)-n):]
}

// Costliest returns the one of some columns whose dictionaries are largest.
func (d *Dataset) Costliest(columns []int) int {
	size := func(column int) (bytes int64) {
		for _, s := range d.columns[column].sources {
			bytes += s.size
		}
		return bytes
	}
	return slices.MaxFunc(columns, func(a, b int) int { return cmp.Compare(size(a), size(b)) })
}

// DescribeValues names what loading some columns takes memory for.
func (d *Dataset) DescribeValues(columns []int) string {
	if len(columns) == 0 {
		return "the distinct values"
	}
	return "the distinct values, above all those of column " + table.Quote(d.Fields[d.Costliest(columns)].Name) + ","
}

// PrivateGroup is a group to which Load sends values sorted. They otherwise go in the order in which
// they first occur, from which rows could be put together again.
type PrivateGroup struct{ comm.Group }

// Load merges the dictionaries of columns over all parts and ranks.
func (d *Dataset) Load(ctx context.Context, workers *parallel.Pool, ranks comm.Group, columns []int) error {
	columns = slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return d.columns[i].values != nil })
	order := slices.Clone(columns)
	slices.SortStableFunc(order, func(a, b int) int { return d.columns[b].distinct() - d.columns[a].distinct() })
	whole := ranks.Size() == 1 || d.common
	_, private := ranks.(PrivateGroup)
	for ; len(order) > 0 && d.columns[order[0]].isLarge(d.Pager.Started()); order = order[1:] {
		if err := d.columns[order[0]].loadLarge(ctx, workers, d.Pager); err != nil {
			return err
		}
	}
	err := workers.ForErr(ctx, len(order), func(_, i int) error { return d.columns[order[i]].load(whole || private) })
	if err != nil || whole || len(columns) == 0 {
		return err
	}
	loaded := make([]*column, len(columns))
	for k, i := range columns {
		loaded[k] = &d.columns[i]
	}
	return mergeOverRanks(ctx, workers, ranks, d.Pager, loaded)
}

func (c *column) distinct() (n int) {
	for _, s := range c.sources {
		n += s.values
	}
	return n
}

// isLarge reports whether a column is merged by all goroutines together, with its arrays in the pager.
func (c *column) isLarge(paged bool) bool {
	const large = 1 << 19
	return c.distinct() >= large || paged && 4*c.distinct() >= spill.MinPaged
}

func (c *column) isMerged() bool { return len(c.sources) == 1 && c.sources[0].ordered }

func (c *column) loadLarge(ctx context.Context, workers *parallel.Pool, pager *spill.Pager) (err error) {
	defer c.forgetSources()
	if c.isMerged() {
		c.values, err = c.sources[0].load(pager)
		c.renumber = make([][]uint32, 1)
		return err
	}
	var sources []dict.Source
	for _, s := range c.sources {
		sources = append(sources, dict.Source{Values: s.values, Load: func() (*dict.Counted, error) { return s.load(nil) }})
	}
	c.values, c.renumber, err = dict.MergeLarge(ctx, workers, pager, sources)
	return err
}

func (c *column) forgetSources() {
	for _, s := range c.sources {
		if s.forget != nil {
			s.forget()
		}
	}
}

// load merges this rank's dictionaries. Their order is left open unless it is to be sorted.
func (c *column) load(sorted bool) error {
	defer c.forgetSources()
	parts := make([]*dict.Counted, len(c.sources))
	for i, s := range c.sources {
		var err error
		parts[i], err = s.load(nil)
		if err != nil {
			return err
		}
	}
	if len(parts) == 1 && (c.sources[0].ordered || !sorted) {
		c.values, c.renumber = parts[0], make([][]uint32, 1)
	} else {
		c.values, c.renumber = dict.Merge(parts)
	}
	return nil
}

// through composes each source's renumbering with a table over the loaded ids.
func (c *column) through(to []uint32, pager *spill.Pager) [][]uint32 {
	composed := make([][]uint32, len(c.renumber))
	for s, renumber := range c.renumber {
		composed[s] = to
		if renumber != nil {
			composed[s] = spill.Make[uint32](pager, len(renumber))
			for id, merged := range renumber {
				composed[s][id] = to[merged]
			}
		}
	}
	return composed
}

// Agree gives every rank the same fields in the same order: those of all ranks. It comes before Load.
func (d *Dataset) Agree(ctx context.Context, ranks comm.Group) error {
	if ranks.Size() == 1 || d.agreed {
		return nil
	}
	type layout struct {
		Fields  []table.Field
		Naming  table.Naming
		Reading []byte
		Wanted  []bool
	}
	wanted := make([]bool, len(d.columns))
	for i, c := range d.columns {
		wanted[i] = c.wanted
	}
	all, err := comm.AllGatherValue(ctx, ranks, layout{d.Fields, d.Naming, d.Reading, wanted})
	if err != nil {
		return err
	}
	mine := *d
	d.Fields, d.columns, d.byKey = nil, nil, map[string]int{}
	earlier := 0
	for rank, theirs := range all {
		if rank == ranks.Rank() {
			earlier = len(d.Fields)
		}
		d.Naming = max(d.Naming, theirs.Naming)
		if d.Fields == nil {
			d.Reading = theirs.Reading
		}
		for i, f := range theirs.Fields {
			column := d.declare(f)
			d.columns[column].wanted = d.columns[column].wanted || theirs.Wanted[i]
		}
	}
	moved := make([]int, len(mine.Fields))
	for i, f := range mine.Fields {
		moved[i] = d.Column(f.Name)
		d.columns[moved[i]].sources = mine.columns[i].sources
	}
	for _, g := range d.Groups {
		for i := range g.chunks {
			g.chunks[i].column = moved[g.chunks[i].column]
		}
		slices.SortStableFunc(g.chunks, func(a, b placedChunk) int { return a.column - b.column })
	}
	d.agreed = true
	return d.checkColumns(earlier)
}

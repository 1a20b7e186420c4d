package colstore

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// Ranks divide the merging of their dictionaries. Each column is cut into ranges of values, each
// range has an owner that gets every rank's values in it and merges them, and all ranks then join
// the merged ranges. So a rank sends its own values once and receives each distinct value once.
// Many values go in several rounds, after each of which the merged ones move to the pager.

const dictionaryChannel comm.Channel = 1<<16 - 2

// rangeValues is about the fewest values, on all ranks together, that are worth a range.
const rangeValues = 1 << 12

// valueRange is part of a column.
type valueRange struct {
	owner    int
	column   int
	size     int      // about how many values all ranks have in it
	mine     []uint32 // the ids of this rank's values in it; nil for all
	renumber []uint32 // from their place in mine, counted from 1, to the ids of merged
	merged   *dict.Counted
}

type dictMerge struct {
	workers *parallel.Pool
	ranks   comm.Group
	pager   *spill.Pager
	columns []*column
	ranges  []*valueRange   // by column, then rising
	owned   [][]*valueRange // by rank, those of the current round
}

// mergeOverRanks replaces the loaded dictionaries of columns by those of all ranks.
func mergeOverRanks(ctx context.Context, workers *parallel.Pool, ranks comm.Group, pager *spill.Pager, columns []*column) error {
	x := &dictMerge{workers: workers, ranks: ranks, pager: pager, columns: columns}
	if err := x.assignRanges(ctx); err != nil {
		return err
	}
	for rest := x.ranges; len(rest) > 0; {
		x.owned = make([][]*valueRange, ranks.Size())
		for size := 0; len(rest) > 0 && size < roundValues; rest = rest[1:] {
			x.owned[rest[0].owner] = append(x.owned[rest[0].owner], rest[0])
			size += rest[0].size
		}
		if err := x.round(ctx); err != nil {
			return err
		}
	}
	x.join()
	return nil
}

// roundValues is about how many values, of all ranks together, are exchanged at a time.
var roundValues = 1 << 22

// round merges the ranges in x.owned.
func (x *dictMerge) round(ctx context.Context) error {
	ranks, columns := x.ranks, x.columns
	values, err := x.allToAll(ctx, func(to int) []byte {
		sent := slices.DeleteFunc(slices.Clone(x.owned[to]), func(r *valueRange) bool { return x.isLocal(r, to) })
		return appendAll(sent, func(r *valueRange) (*dict.Counted, []uint32) { return columns[r.column].values, r.mine })
	})
	if err != nil {
		return err
	}
	if err := x.barrier(ctx); err != nil {
		return err
	}
	merged, renumber, err := x.mergeOwned(ctx, values)
	if err != nil {
		return err
	}
	ids, err := x.allToAll(ctx, func(to int) []byte {
		mine := make([][]uint32, len(renumber))
		for i, byRank := range renumber {
			mine[i] = byRank[to]
		}
		return kernel.View[byte](slices.Concat(mine...))
	})
	if err != nil {
		return err
	}
	all, err := ranks.AllGather(ctx, merged)
	if err != nil {
		return err
	}
	if err := x.barrier(ctx); err != nil {
		return err
	}
	return x.workers.ForErr(ctx, len(all), func(_, owner int) error {
		return x.readMerged(owner, all[owner], kernel.View[uint32](ids[owner]))
	})
}

// isLocal reports whether a range is a whole column of this rank's own, which needs no copy.
func (x *dictMerge) isLocal(r *valueRange, peer int) bool {
	return peer == x.ranks.Rank() && r.mine == nil
}

// barrier waits until every rank has received. One that went on to work at once would hold up what
// it has yet to send, for lack of a free core.
func (x *dictMerge) barrier(ctx context.Context) error { return x.ranks.AllReduce(ctx, []int64{0}) }

// appendAll encodes some values of each range.
func appendAll(ranges []*valueRange, values func(*valueRange) (*dict.Counted, []uint32)) []byte {
	size := 0
	for _, r := range ranges {
		c, ids := values(r)
		size += c.PlainSize(count(c, ids))
	}
	data := kernel.MakeLarge[byte](size)[:0]
	for _, r := range ranges {
		c, ids := values(r)
		data = c.AppendPlain(data, ids)
	}
	return data
}

// count returns how many values, other than 0, ids stands for.
func count(c *dict.Counted, ids []uint32) int {
	if ids == nil {
		return c.Len() - 1
	}
	return len(ids)
}

// assignRanges cuts the columns into ranges at quantiles of a sample, and gives each range an owner.
func (x *dictMerge) assignRanges(ctx context.Context) error {
	type summary struct {
		Values int
		Sample [][]byte
	}
	const maxSamples = 64
	mine := make([]summary, len(x.columns))
	for i, c := range x.columns {
		mine[i].Values = c.values.Len()
		for k, n := 0, min(maxSamples, c.values.Len()*x.ranks.Size()/rangeValues, c.values.Len()-1); k < n; k++ {
			value := c.values.At(1 + k*(c.values.Len()-1)/n)
			mine[i].Sample = append(mine[i].Sample, value[:min(len(value), 256)])
		}
	}
	all, err := comm.AllGatherValue(ctx, x.ranks, mine)
	if err != nil {
		return err
	}
	sizes, samples, total := make([]int, len(mine)), make([][][]byte, len(mine)), 0
	for _, theirs := range all {
		if len(theirs) != len(mine) {
			return errors.New("the ranks load different columns")
		}
		for i, s := range theirs {
			sizes[i] += s.Values
			samples[i] = append(samples[i], s.Sample...)
			total += s.Values
		}
	}
	splits := make([][][]uint32, len(mine))
	x.workers.For(len(mine), func(_, i int) {
		const rangesPerRank = 3 // so that they can be spread evenly
		n := min(sizes[i]/rangeValues, 1+sizes[i]*rangesPerRank*x.ranks.Size()/min(total, roundValues), len(samples[i]))
		splits[i] = [][]uint32{nil}
		if n < 2 {
			return
		}
		slices.SortFunc(samples[i], bytes.Compare)
		bounds := make([][]byte, n-1)
		for k := range bounds {
			bounds[k] = samples[i][(k+1)*len(samples[i])/n]
		}
		splits[i] = x.columns[i].values.Split(bounds)
	})
	for i, split := range splits {
		for _, ids := range split {
			x.ranges = append(x.ranges, &valueRange{column: i, size: sizes[i] / len(split), mine: ids})
		}
	}
	loads := make([]int, x.ranks.Size())
	largestFirst := func(a, b *valueRange) int { return b.size - a.size }
	for _, r := range slices.SortedStableFunc(slices.Values(x.ranges), largestFirst) {
		r.owner = slices.Index(loads, slices.Min(loads))
		loads[r.owner] += r.size
	}
	return nil
}

// allToAll sends every rank a message, and returns the one from each.
func (x *dictMerge) allToAll(ctx context.Context, write func(to int) []byte) ([][]byte, error) {
	me, size := x.ranks.Rank(), x.ranks.Size()
	messages := make([][]byte, size)
	x.workers.For(size, func(_, to int) { messages[to] = write(to) })
	for step := 1; step < size; step++ {
		to := (me + step) % size
		if err := x.ranks.Send(ctx, to, dictionaryChannel, messages[to]); err != nil {
			return nil, err
		}
	}
	for step := 1; step < size; step++ {
		from := (me + size - step) % size
		var err error
		messages[from], err = x.ranks.Receive(ctx, from, dictionaryChannel)
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// mergeOwned returns this rank's merged ranges, encoded, and for each of them every rank's new ids.
func (x *dictMerge) mergeOwned(ctx context.Context, values [][]byte) (merged []byte, renumber [][][]uint32, err error) {
	owned := x.owned[x.ranks.Rank()]
	parts := make([][]*dict.Counted, len(owned))
	for i := range parts {
		parts[i] = make([]*dict.Counted, len(values))
	}
	err = x.workers.ForErr(ctx, len(values), func(_, from int) (err error) {
		for i := 0; i < len(parts) && err == nil; i++ {
			if x.isLocal(owned[i], from) {
				parts[i][from] = x.columns[owned[i].column].values
			} else {
				parts[i][from], values[from], err = dict.CutPlain(values[from])
			}
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	renumber = make([][][]uint32, len(owned))
	x.workers.For(len(owned), func(_, i int) {
		owned[i].merged, renumber[i] = dict.Merge(parts[i])
		parts[i] = nil
	})
	return appendAll(owned, func(r *valueRange) (*dict.Counted, []uint32) { return r.merged, nil }), renumber, nil
}

// readMerged reads what an owner has made of its ranges.
func (x *dictMerge) readMerged(owner int, merged []byte, ids []uint32) (err error) {
	for _, r := range x.owned[owner] {
		if r.merged == nil {
			r.merged, merged, err = dict.CutPlain(merged)
			if err != nil {
				return err
			}
		}
		n := 1 + count(x.columns[r.column].values, r.mine)
		if n > len(ids) {
			return container.ErrDamaged
		}
		r.renumber, ids = ids[:n], ids[n:]
		if x.pager.Started() {
			r.merged, r.renumber = r.merged.Clone(x.pager), spill.Clone(x.pager, r.renumber)
		}
	}
	return nil
}

func (x *dictMerge) join() {
	byColumn := make([][]*valueRange, len(x.columns))
	for _, r := range x.ranges {
		byColumn[r.column] = append(byColumn[r.column], r)
	}
	x.workers.For(len(x.columns), func(_, i int) {
		c, ranges := x.columns[i], byColumn[i]
		if r := ranges[0]; r.mine == nil {
			c.values, c.renumber = r.merged, c.through(r.renumber, x.pager)
			return
		}
		parts, to := make([]*dict.Counted, len(ranges)), spill.Make[uint32](x.pager, c.values.Len())
		for k, r := range ranges {
			parts[k] = r.merged
		}
		joined, renumber := dict.Join(parts, x.pager)
		for k, r := range ranges {
			for place, id := range r.mine {
				to[id] = renumber[k][r.renumber[1+place]]
			}
		}
		c.values, c.renumber = joined, c.through(to, x.pager)
	})
}

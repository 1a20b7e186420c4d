package store

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/comm"
	"github.com/covey-ml/covey/internal/crew"
	"github.com/covey-ml/covey/internal/dict"
	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/kernel"
)

// Ranks divide the merging of their dictionaries. Each column is cut into ranges of values, each
// range has an owner that gets every rank's values in it and merges them, and all ranks then join
// the merged ranges. So a rank sends its own values once and receives each distinct value once.

const dictionaryChannel comm.Channel = 1<<16 - 2

// rangeValues is about the fewest values, on all ranks together, that are worth a range.
const rangeValues = 1 << 12

// valueRange is part of a column.
type valueRange struct {
	column   int
	size     int      // about how many values all ranks have in it
	mine     []uint32 // the ids of this rank's values in it; nil for all
	renumber []uint32 // from their place in mine, counted from 1, to the ids of merged
	merged   *dict.Counted
}

type exchange struct {
	workers *crew.Crew
	ranks   comm.Group
	columns []*column
	ranges  []*valueRange   // by column, then rising
	owned   [][]*valueRange // by rank
}

// mergeOverRanks replaces the loaded dictionaries of columns by those of all ranks.
func mergeOverRanks(ctx context.Context, workers *crew.Crew, ranks comm.Group, columns []*column) error {
	x := &exchange{workers: workers, ranks: ranks, columns: columns, owned: make([][]*valueRange, ranks.Size())}
	if err := x.divide(ctx); err != nil {
		return err
	}
	values, err := x.swap(ctx, func(to int, e *frame.Encoder) {
		for _, r := range x.owned[to] {
			columns[r.column].values.EncodePlain(e, r.mine)
		}
	})
	if err != nil {
		return err
	}
	merged, renumber, err := x.mergeOwned(values)
	if err != nil {
		return err
	}
	ids, err := x.swap(ctx, func(to int, e *frame.Encoder) {
		for _, byRank := range renumber {
			e.Bytes(kernel.View[byte](byRank[to]))
		}
	})
	if err != nil {
		return err
	}
	all, err := ranks.Gather(ctx, merged)
	if err != nil {
		return err
	}
	if err := workers.Try(ctx, len(all), func(_, owner int) error { return x.take(owner, all[owner], ids[owner]) }); err != nil {
		return err
	}
	x.join()
	return nil
}

// divide cuts the columns into ranges at quantiles of a sample, and deals the ranges out.
func (x *exchange) divide(ctx context.Context) error {
	type summary struct {
		Values int
		Sample [][]byte
	}
	const mostSampled = 64
	mine := make([]summary, len(x.columns))
	for i, c := range x.columns {
		mine[i].Values = c.values.Len()
		for k, n := 0, min(mostSampled, c.values.Len()*x.ranks.Size()/rangeValues, c.values.Len()-1); k < n; k++ {
			value := c.values.At(1 + k*(c.values.Len()-1)/n)
			mine[i].Sample = append(mine[i].Sample, value[:min(len(value), 256)])
		}
	}
	all, err := comm.Share(ctx, x.ranks, mine)
	if err != nil {
		return err
	}
	sizes, samples, total := make([]int, len(mine)), make([][][]byte, len(mine)), 0
	for _, theirs := range all {
		if len(theirs) != len(mine) {
			return errors.New("the ranks load different columns")
		}
		for i, s := range theirs {
			sizes[i], samples[i], total = sizes[i]+s.Values, append(samples[i], s.Sample...), total+s.Values
		}
	}
	splits := make([][][]uint32, len(mine))
	x.workers.Each(len(mine), func(_, i int) {
		const rangesARank = 4 // so that they can be dealt evenly
		n := min(sizes[i]/rangeValues, 1+sizes[i]*rangesARank*x.ranks.Size()/total, len(samples[i]))
		if splits[i] = [][]uint32{nil}; n < 2 {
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
	for _, r := range slices.SortedStableFunc(slices.Values(x.ranges), func(a, b *valueRange) int { return b.size - a.size }) {
		owner := slices.Index(loads, slices.Min(loads))
		loads[owner], x.owned[owner] = loads[owner]+r.size, append(x.owned[owner], r)
	}
	return nil
}

// swap sends every rank a message, and returns the one from each.
func (x *exchange) swap(ctx context.Context, write func(to int, e *frame.Encoder)) ([]*frame.Decoder, error) {
	me, size := x.ranks.Rank(), x.ranks.Size()
	messages, received := make([]frame.Encoder, size), make([]*frame.Decoder, size)
	x.workers.Each(size, func(_, to int) { write(to, &messages[to]) })
	received[me] = frame.NewDecoder(messages[me].Data)
	for step := 1; step < size; step++ {
		to := (me + step) % size
		if err := x.ranks.Send(ctx, to, dictionaryChannel, messages[to].Data); err != nil {
			return nil, err
		}
		messages[to].Data = nil
	}
	for step := 1; step < size; step++ {
		from := (me + size - step) % size
		message, err := x.ranks.Receive(ctx, from, dictionaryChannel)
		if err != nil {
			return nil, err
		}
		received[from] = frame.NewDecoder(message)
	}
	return received, nil
}

// mergeOwned returns this rank's merged ranges, encoded, and for each of them every rank's new ids.
func (x *exchange) mergeOwned(values []*frame.Decoder) (merged []byte, renumber [][][]uint32, err error) {
	owned := x.owned[x.ranks.Rank()]
	parts := make([][]*dict.Counted, len(owned))
	for i := range parts {
		parts[i] = make([]*dict.Counted, len(values))
	}
	x.workers.Each(len(values), func(_, from int) {
		for i := range parts {
			parts[i][from] = dict.DecodePlain(values[from])
		}
	})
	for _, d := range values {
		if d.Err() != nil {
			return nil, nil, d.Err()
		}
	}
	renumber = make([][][]uint32, len(owned))
	x.workers.Each(len(owned), func(_, i int) {
		owned[i].merged, renumber[i] = dict.Merge(parts[i])
		parts[i] = nil
	})
	var e frame.Encoder
	for _, r := range owned {
		r.merged.EncodePlain(&e, nil)
	}
	return e.Data, renumber, nil
}

// take reads what an owner has made of its ranges.
func (x *exchange) take(owner int, merged []byte, ids *frame.Decoder) error {
	d := frame.NewDecoder(merged)
	for _, r := range x.owned[owner] {
		if r.merged == nil {
			r.merged = dict.DecodePlain(d)
		}
		data := ids.Bytes()
		r.renumber = make([]uint32, len(data)/4)
		copy(kernel.View[byte](r.renumber), data)
	}
	return errors.Join(d.Err(), ids.Err())
}

func (x *exchange) join() {
	byColumn := make([][]*valueRange, len(x.columns))
	for _, r := range x.ranges {
		byColumn[r.column] = append(byColumn[r.column], r)
	}
	x.workers.Each(len(x.columns), func(_, i int) {
		c, ranges := x.columns[i], byColumn[i]
		if len(ranges) == 1 {
			c.values, c.renumber = ranges[0].merged, c.through(ranges[0].renumber)
			return
		}
		parts, to := make([]*dict.Counted, len(ranges)), make([]uint32, c.values.Len())
		for k, r := range ranges {
			parts[k] = r.merged
		}
		joined, renumber := dict.Join(parts)
		for k, r := range ranges {
			for place, id := range r.mine {
				to[id] = renumber[k][r.renumber[1+place]]
			}
		}
		c.values, c.renumber = joined, c.through(to)
	})
}

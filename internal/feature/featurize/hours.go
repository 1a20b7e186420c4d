package featurize

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// hour is all that any part takes from a date: the parts, and the start of its hour.
type hour struct {
	Start int64 // in seconds, or noStart
	Date  table.Date
}

const noStart = math.MinInt64

func hourOf(c *feature.Column, t table.Time) hour {
	h := hour{noStart, c.DateOf(t)}
	if start := c.HourOf(t); !math.IsNaN(start) {
		h.Start = int64(start)
	}
	return h
}

func (h hour) value() feature.Value {
	if h.Start == noStart {
		return feature.Value{Date: h.Date, Number: math.NaN()}
	}
	return feature.Value{Date: h.Date, Number: float64(h.Start)}
}

// hourReader reads a date column by the levels of its hours, which are kept for each row.
type hourReader struct {
	levels []spill.Blob // by group
	to     []uint32
}

func (r hourReader) Read(group int, c *colstore.Chunk) error {
	data, err := r.levels[group].Bytes(new([]byte))
	c.IDs, c.Rows, c.Values = c.IDs[:0], c.Rows[:0], c.Values[:0]
	for _, level := range kernel.View[uint32](data) {
		c.IDs = append(c.IDs, r.to[level])
	}
	return err
}

// quarters remembers what was found for the quarters of an hour that came last. No zone parts a quarter.
type quarters []struct {
	quarter   int64
	id, found uint32
}

// eachTyped visits a chunk's typed cells, with what find gives for the hour of each.
func (d *dates) eachTyped(c *colstore.Chunk, known *quarters, find func(hour) uint32,
	visit func(cell int, found uint32)) {
	const remembered = 1 << 16
	if *known == nil && d.typed {
		*known = make(quarters, remembered)
	}
	for cell, id := range c.IDs {
		if d.kinds[id] < typedTime {
			continue
		}
		t, ok := d.at(c, cell, id)
		if !ok {
			continue
		}
		quarter := int64(math.Floor((t.Clock + feature.ClockSlack) / 900))
		slot := &(*known)[uint64(quarter)%remembered]
		if slot.quarter != quarter || slot.id != id || !t.HasDay {
			slot.quarter, slot.id, slot.found = quarter, id, find(hourOf(d.column, t))
		}
		visit(cell, slot.found)
	}
}

// countHours returns the weight of each hour that occurs on any rank.
func (d *Design) countHours(ctx context.Context, c Column, dates *dates) (map[hour]int64, error) {
	var known quarters
	var counts []int64
	places := map[hour]uint32{}
	place := func(h hour) uint32 {
		if _, seen := places[h]; !seen {
			places[h], counts = uint32(len(counts)), append(counts, 0)
		}
		return places[h]
	}
	add := func(chunk *colstore.Chunk, weights []int64) {
		dates.eachTyped(chunk, &known, place, func(cell int, i uint32) { counts[i] += weightAt(weights, cell) })
	}
	if dates.typed {
		if err := d.eachWeighedChunk(ctx, &d.scratch[0], d.Set.Reader(c.Index), c.Summary.Unit, add); err != nil {
			return nil, err
		}
	}
	type counted struct {
		Hour  hour
		Count int64
	}
	var mine []counted
	for h, i := range places {
		mine = append(mine, counted{h, counts[i]})
	}
	ranks, err := comm.AllGatherValue(ctx, d.env.Ranks, mine)
	all := map[hour]int64{}
	for _, theirs := range ranks {
		for _, each := range theirs {
			all[each.Hour] += each.Count
		}
	}
	for id := range c.Summary.All() {
		if dates.kinds[id] == textDate {
			all[hourOf(c.Column, dates.times[id])] += c.Summary.Counts[id]
		}
	}
	maps.DeleteFunc(all, func(_ hour, count int64) bool { return count == 0 })
	return all, err
}

// hourLevels gives a level to each hour of a date column. Words among the dates count as missing.
func (d *Design) hourLevels(ctx context.Context, column, bins int) (*Levels, error) {
	c := d.Columns[column]
	dates := newDates(c.Column, c.Summary)
	weights, err := d.countHours(ctx, c, dates)
	if err != nil {
		return nil, err
	}
	hours := slices.SortedFunc(maps.Keys(weights), func(a, b hour) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(levelOfDate(a.Date), levelOfDate(b.Date)))
	})
	levelOf, counts, starts := map[hour]uint32{}, []int64{0}, histogram.Histogram{Whole: true}
	for _, h := range hours {
		levelOf[h], counts = uint32(len(counts)), append(counts, weights[h])
		if h.Start != noStart {
			start := float64(h.Start / 3600)
			starts.Buckets = append(starts.Buckets, histogram.Bucket{Low: start, High: start, Weight: weights[h]})
		}
	}
	l := d.newLevels(column, counts)
	for _, edge := range starts.Quantiles(bins) {
		l.Edges = append(l.Edges, 3600*edge)
	}
	levels, err := d.keepHours(ctx, c, dates, levelOf)
	l.Value = func(level int) (feature.Value, bool) { return hours[level-1].value(), true }
	l.Mapped = func(to []uint32) ChunkReader { return hourReader{levels, to} }
	return l, err
}

// keepHours returns each row's level, by group.
func (d *Design) keepHours(ctx context.Context, c Column, dates *dates, levelOf map[hour]uint32) ([]spill.Blob, error) {
	byID, groups := make([]uint32, c.Summary.Len()), make([]spill.Blob, len(d.Set.Groups))
	for id, kind := range dates.kinds {
		if kind == textDate {
			byID[id] = levelOf[hourOf(c.Column, dates.times[id])]
		}
	}
	known := make([]quarters, d.env.Workers.Size())
	return groups, d.env.Workers.ForErr(ctx, len(groups), func(worker, group int) (err error) {
		chunk, levels := &d.scratch[worker].chunk, make([]uint32, d.Set.Groups[group].Rows)
		if err := d.Set.Reader(c.Index).Read(group, chunk); err != nil {
			return err
		}
		for cell, id := range chunk.IDs {
			levels[chunk.Row(cell)] = byID[id]
		}
		dates.eachTyped(chunk, &known[worker], func(h hour) uint32 { return levelOf[h] },
			func(cell int, level uint32) { levels[chunk.Row(cell)] = level })
		groups[group], err = d.env.Pool.Put(kernel.View[byte](levels))
		return err
	})
}

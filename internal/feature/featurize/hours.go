package featurize

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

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

// hourReader reads a date column by the levels of its hours.
type hourReader struct {
	*dates
	cells    colstore.Reader
	levelOf  map[hour]uint32
	to, byID []uint32
}

// eachTyped visits a chunk's typed cells. Most lie in the same quarter of an hour as some cell before them.
func (d *dates) eachTyped(c *colstore.Chunk, find func(hour) uint32, visit func(cell int, found uint32)) {
	known := map[[2]int64]uint32{}
	for cell, id := range c.IDs {
		if d.kinds[id] < typedTime {
			continue
		}
		t, ok := d.at(c, cell, id)
		if !ok {
			continue
		}
		key := [2]int64{int64(math.Floor((t.Clock + feature.ClockSlack) / 900)), int64(id)}
		found, ok := known[key]
		if !ok || !t.HasDay {
			found = find(hourOf(d.column, t))
			known[key] = found
		}
		visit(cell, found)
	}
}

func (r *hourReader) Read(group int, c *colstore.Chunk) error {
	if err := r.cells.Read(group, c); err != nil {
		return err
	}
	mapped := make([]uint32, len(c.IDs))
	for cell, id := range c.IDs {
		mapped[cell] = r.to[r.byID[id]]
	}
	r.eachTyped(c, func(h hour) uint32 { return r.to[r.levelOf[h]] }, func(cell int, found uint32) { mapped[cell] = found })
	c.IDs, c.Values = mapped, c.Values[:0]
	return nil
}

// countHours returns the weight of each hour that occurs on any rank.
func (d *Design) countHours(ctx context.Context, c Column, dates *dates) (map[hour]int64, error) {
	mine := map[hour]int64{}
	add := func(chunk *colstore.Chunk, weights []int64) {
		var found []hour
		var counts []int64
		dates.eachTyped(chunk, func(h hour) uint32 {
			found, counts = append(found, h), append(counts, 0)
			return uint32(len(found) - 1)
		}, func(cell int, i uint32) { counts[i] += weightAt(weights, cell) })
		for i, h := range found {
			mine[h] += counts[i]
		}
	}
	if dates.typed {
		if err := d.eachWeighedChunk(ctx, &d.scratch[0], d.Set.Reader(c.Index), c.Summary.Unit, add); err != nil {
			return nil, err
		}
	}
	ranks, err := comm.AllGatherValue(ctx, d.env.Ranks, mine)
	all := map[hour]int64{}
	for _, theirs := range ranks {
		for h, count := range theirs {
			all[h] += count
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
	r := hourReader{dates: newDates(c.Column, c.Summary), cells: d.Set.Reader(c.Index), levelOf: map[hour]uint32{}}
	weights, err := d.countHours(ctx, c, r.dates)
	if err != nil {
		return nil, err
	}
	hours := slices.SortedFunc(maps.Keys(weights), func(a, b hour) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(levelOfDate(a.Date), levelOfDate(b.Date)))
	})
	counts, starts := []int64{0}, histogram.Histogram{Whole: true}
	for _, h := range hours {
		r.levelOf[h], counts = uint32(len(counts)), append(counts, weights[h])
		if h.Start != noStart {
			start := float64(h.Start / 3600)
			starts.Buckets = append(starts.Buckets, histogram.Bucket{Low: start, High: start, Weight: weights[h]})
		}
	}
	r.byID = make([]uint32, c.Summary.Len())
	for id, kind := range r.kinds {
		if kind == textDate {
			r.byID[id] = r.levelOf[hourOf(c.Column, r.times[id])]
		}
	}
	l := d.newLevels(column, counts)
	for _, edge := range starts.Quantiles(bins) {
		l.Edges = append(l.Edges, 3600*edge)
	}
	l.Value = func(level int) (feature.Value, bool) { return hours[level-1].value(), true }
	l.Mapped = func(to []uint32) ChunkReader {
		mapped := r
		mapped.to = to
		return &mapped
	}
	return l, nil
}

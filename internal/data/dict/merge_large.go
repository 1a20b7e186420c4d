package dict

import (
	"bytes"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Source is a summary that can be loaded more than once.
type Source struct {
	Values int
	Load   func() (*Counted, error)
}

// rangeValues is about how many values MergeLarge merges at a time, so that they stay in the cache.
const rangeValues = 1 << 14

// MergeLarge gives what Merge does, on several goroutines. It cuts the values into ranges, merges each and
// joins them. Only a source or a range for each goroutine is ever outside the pager.
func MergeLarge(ctx context.Context, workers *parallel.Pool, pager *spill.Pager, sources []Source) (*Counted, [][]uint32, error) {
	cuts, err := sampleCuts(ctx, workers, sources)
	if err != nil {
		return nil, nil, err
	}
	parts := make([]*ranged, len(sources))
	err = workers.ForErr(ctx, len(parts), func(_, i int) error {
		c, err := sources[i].Load()
		if err == nil {
			parts[i] = cuts.arrange(c, pager)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	ranges, all, err := mergeRanges(ctx, workers, pager, parts)
	if err != nil {
		return nil, nil, err
	}
	merged, joined := Join(ranges, pager)
	all.free(pager)
	renumber := make([][]uint32, len(parts))
	workers.For(len(parts), func(_, i int) {
		p := parts[i]
		renumber[i] = spill.Make[uint32](pager, len(p.places))
		for r := range ranges {
			own := p.merged[p.starts[r]:p.starts[r+1]]
			for k, id := range own {
				own[k] = joined[r][id]
			}
		}
		for id, place := range p.places {
			renumber[i][id] = p.merged[place]
		}
		spill.Free(pager, p.places)
		spill.Free(pager, p.merged)
	})
	return merged, renumber, nil
}

// sampleCuts chooses ranges that have about the same number of values.
func sampleCuts(ctx context.Context, workers *parallel.Pool, sources []Source) (*cuts, error) {
	const samplesInRange, longest, maxRanges = 16, 256, 1 << 10
	total := 0
	for _, s := range sources {
		total += s.Values
	}
	stride := max(rangeValues, total/maxRanges) / samplesInRange
	samples := make([][][]byte, len(sources))
	err := workers.ForErr(ctx, len(sources), func(_, i int) error {
		c, err := sources[i].Load()
		for id := 1; err == nil && id < c.Len(); id += stride {
			samples[i] = append(samples[i], slices.Clone(c.At(id)[:min(len(c.At(id)), longest)]))
		}
		return err
	})
	sorted := slices.SortedFunc(slices.Values(slices.Concat(samples...)), bytes.Compare)
	var bounds [][]byte
	for i := samplesInRange; i < len(sorted); i += samplesInRange {
		bounds = append(bounds, sorted[i])
	}
	return newCuts(bounds), err
}

// ranged is a summary whose values are in the order of their ranges.
type ranged struct {
	Counted
	starts []int    // the first place of each range, and the end
	places []uint32 // by id of the source
	merged []uint32 // by place, the value's id in its merged range
}

func (s *cuts) arrange(c *Counted, pager *spill.Pager) *ranged {
	n := c.Len()
	a := &ranged{Counted: makeCounted(pager, n, len(c.text)), places: spill.Make[uint32](pager, n), merged: spill.Make[uint32](pager, n)}
	next := make([]bucket, len(s.bounds)+1)
	for id := 1; id < n; id++ {
		value := c.At(id)
		r := s.find(value)
		a.places[id] = uint32(r)
		next[r] = bucket{next[r].id + 1, next[r].at + len(value)}
	}
	var end bucket
	for r, size := range next {
		a.starts = append(a.starts, 1+end.id)
		next[r], end = end, bucket{end.id + size.id, end.at + size.at}
	}
	a.starts = append(a.starts, n)
	for id := 1; id < n; id++ {
		b := &next[a.places[id]]
		b.id, b.at = b.id+1, b.at+copy(a.text[b.at:], c.At(id))
		a.places[id], a.ends[b.id], a.Counts[b.id] = uint32(b.id), b.at, c.Counts[id]
	}
	return a
}

// values returns a range as Merge takes it, which does not look at value 0.
func (a *ranged) values(r int) *Counted {
	from, to := a.starts[r]-1, a.starts[r+1]
	return &Counted{List{a.text, a.ends[from:to]}, a.Counts[from:to]}
}

// mergeRanges merges each range over the parts, whose values it frees. The results lie in all.
func mergeRanges(ctx context.Context, workers *parallel.Pool, pager *spill.Pager, parts []*ranged) (
	ranges []*Counted, all Counted, err error) {
	ranges = make([]*Counted, len(parts[0].starts)-1)
	room := make([]bucket, len(ranges)+1)
	for r := range ranges {
		room[r+1] = bucket{room[r].id + 1, room[r].at}
		for _, p := range parts {
			room[r+1].id += p.starts[r+1] - p.starts[r]
			room[r+1].at += p.ends[p.starts[r+1]-1] - p.ends[p.starts[r]-1]
		}
	}
	all = makeCounted(pager, room[len(ranges)].id, room[len(ranges)].at)
	err = workers.ForErr(ctx, len(ranges), func(_, r int) error {
		own := make([]*Counted, len(parts))
		for i, p := range parts {
			own[i] = p.values(r)
		}
		c, renumber := Merge(own)
		for i, p := range parts {
			copy(p.merged[p.starts[r]:], renumber[i][1:])
		}
		id, at := room[r].id, room[r].at
		list := List{append(all.text[at:at], c.text...), append(all.ends[id:id], c.ends...)}
		ranges[r] = &Counted{list, append(all.Counts[id:id], c.Counts...)}
		return nil
	})
	for _, p := range parts {
		p.free(pager)
	}
	return ranges, all, err
}

func makeCounted(pager *spill.Pager, values, textSize int) Counted {
	text := spill.Make[byte](pager, textSize+wordSize)[:textSize]
	return Counted{List{text, spill.Make[int](pager, values)}, spill.Make[int64](pager, values)}
}

// Clone returns a copy whose arrays a pager has made.
func (c *Counted) Clone(pager *spill.Pager) *Counted {
	own := makeCounted(pager, c.Len(), len(c.text))
	copy(own.text, c.text)
	copy(own.ends, c.ends)
	copy(own.Counts, c.Counts)
	return &own
}

func (c *Counted) free(pager *spill.Pager) {
	spill.Free(pager, c.text)
	spill.Free(pager, c.ends)
	spill.Free(pager, c.Counts)
	*c = Counted{}
}

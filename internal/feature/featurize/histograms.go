package featurize

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// columnHistogram is a numeric column whose histogram is being made.
type columnHistogram struct {
	*numbers
	histogram.Histogram
	cuts   []float64          // that no bucket may span
	coarse []histogram.Bucket // what the next pass splits; none in the first

	integers feature.Integers
}

// describe makes the histograms of some columns, and settles their precision and range.
func (s *Schema) describe(ctx context.Context, all []*columnHistogram) error {
	const maxPasses = 16 // each gains eight bits
	if err := s.count(ctx, all); err != nil {
		return err
	}
	all = slice.Filter(all, func(c *columnHistogram) bool { return len(c.Buckets) > 0 })
	s.env.Workers.For(len(all), func(_, i int) { all[i].choosePrecision() })
	widened := slice.Filter(all, func(c *columnHistogram) bool { return slices.Contains(c.valueOf, asWidened) })
	if err := s.count(ctx, widened); err != nil {
		return err
	}
	s.env.Workers.For(len(all), func(_, i int) { all[i].chooseRange() })
	for pass := 0; pass < maxPasses && len(all) > 0; pass++ {
		s.env.Workers.For(len(all), func(_, i int) { all[i].coarse = all[i].Coarse(all[i].cuts) })
		all = slice.Filter(all, func(c *columnHistogram) bool { return len(c.coarse) > 0 })
		if err := s.count(ctx, all); err != nil {
			return err
		}
	}
	return nil
}

// count makes one pass over some columns on all ranks.
func (s *Schema) count(ctx context.Context, all []*columnHistogram) error {
	mine := make([]histogram.Histogram, len(all))
	err := s.env.Workers.ForErr(ctx, len(all), func(worker, i int) error {
		w := &s.scratch[worker]
		w.counter.Start(all[i].coarse)
		err := s.eachTyped(ctx, w, all[i].numbers, w.counter.Add)
		if s.env.Ranks.Rank() == 0 {
			all[i].inDictionary(w.counter.Add)
		}
		mine[i] = w.counter.Finish()
		return err
	})
	if err != nil || len(all) == 0 {
		return err
	}
	ranks, err := comm.AllGatherValue(ctx, s.env.Ranks, mine)
	if err != nil {
		return err
	}
	s.env.Workers.For(len(all), func(worker, i int) {
		c, found := all[i], mine[i]
		if counter := &s.scratch[worker].counter; len(ranks) > 1 {
			counter.Start(c.coarse)
			for _, theirs := range ranks {
				counter.Merge(theirs[i])
			}
			found = counter.Finish()
		}
		if len(c.coarse) == 0 {
			c.Histogram = found
		} else {
			c.Refine(found.Buckets)
		}
	})
	return nil
}

func (c *columnHistogram) choosePrecision() {
	c.column.Single = !c.Whole && c.FitsSingle()
	for i, b := range c.Buckets {
		c.Buckets[i].Low, c.Buckets[i].High = c.column.Round(b.Low), c.column.Round(b.High)
	}
	c.round()
}

// chooseRange also puts the infinities in the buckets at the ends.
func (c *columnHistogram) chooseRange() {
	low, high := c.RoundRange()
	c.column.Range = []float64{low, high}
	for _, id := range c.infinite {
		sign, _ := table.ParseInfinity(c.summary.At(id))
		end, x := &c.Buckets[0], c.column.Round(low)
		if sign > 0 {
			end, x = &c.Buckets[len(c.Buckets)-1], c.column.Round(high)
		}
		c.valueOf[id] = x
		*end = histogram.Bucket{Low: min(end.Low, x), High: max(end.High, x), Weight: end.Weight + c.summary.Counts[id]}
	}
}

// countRecurring gives a bucket to each integer of the columns in which they recur, as ids and counts do.
// A sample of the values tells, so that unique ones, such as times, take no memory.
func (d *Design) countRecurring(ctx context.Context, all []*columnHistogram) error {
	const sampled, bytesPerValue = 8192, 96
	all = slice.Filter(all, func(c *columnHistogram) bool { return c.Whole && !c.Discrete() })
	rate := min(1, sampled/float64(d.Live))
	samples, err := d.countValues(ctx, all, rate)
	if err != nil {
		return err
	}
	var recurring []*columnHistogram
	size := 0.0
	for i, c := range all {
		if c.recurs(samples[i], rate, d.frequentWeight(c.summary)) {
			recurring = append(recurring, c)
			size += bytesPerValue * float64(len(samples[i])) / rate
		}
	}
	d.reserved += int64(size)
	if err := d.env.Reserve(int64(size), "the numbers that recur", "make no bins with --bins none"); err != nil {
		return err
	}
	values, err := d.countValues(ctx, recurring, 1)
	for i := 0; i < len(recurring) && err == nil; i++ {
		recurring[i].Buckets = values[i]
	}
	return err
}

// frequentWeight returns the weight of the fewest rows that give a number a feature of its own.
func (d *Design) frequentWeight(s *feature.Summary) int64 {
	const rows = 3
	return int64(math.Ceil(rows * d.unit / s.Unit * (1 - 1e-6)))
}

// recurs reports whether a fair share of the rows, beside those of spikes, have a frequent value.
func (c *columnHistogram) recurs(sample []histogram.Bucket, rate float64, frequent int64) bool {
	const share = 0.25
	total, rare := c.Total(), int64(0)
	for _, spike := range c.Spikes(frequent) {
		total -= spike.Weight
	}
	for _, b := range sample {
		if b.Weight < frequent {
			rare += b.Weight
		}
	}
	return float64(rare)/rate < (1-share)*float64(total)
}

// countValues returns, for each column, a bucket for each of a share of its values on all ranks.
func (d *Design) countValues(ctx context.Context, all []*columnHistogram, rate float64) ([][]histogram.Bucket, error) {
	mine := make([][]histogram.Bucket, len(all))
	err := d.env.Workers.ForErr(ctx, len(all), func(worker, i int) error {
		tally := histogram.NewTally(rate)
		err := d.eachTyped(ctx, &d.scratch[worker], all[i].numbers, tally.Add)
		mine[i] = tally.Buckets()
		return err
	})
	if err != nil || len(all) == 0 {
		return nil, err
	}
	ranks, err := comm.AllGatherValue(ctx, d.env.Ranks, mine)
	if err != nil {
		return nil, err
	}
	d.env.Workers.For(len(all), func(_, i int) {
		tally := histogram.NewTally(rate)
		all[i].inDictionary(tally.Add)
		for _, theirs := range ranks {
			tally.Merge(theirs[i])
		}
		mine[i] = tally.Buckets()
	})
	return mine, nil
}

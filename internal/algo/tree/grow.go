package tree

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// grower grows one tree after another, always splitting the leaf that gains most. It sums the rows of the
// lighter side of a split, and has the other side by subtraction.
type grower struct {
	*Booster
	starts  []int  // by input, in a leaf's totals; the last is their length
	leaves  []leaf // their totals are kept from tree to tree
	spare   []kernel.Pair
	shared  []int64        // the histograms on their way through all-reduce
	choices [][2]candidate // by slice of the inputs, for both sides of a split

	tree      Tree
	seed      uint64
	quantizer kernel.Quantizer
	search    kernel.Search
}

type leaf struct {
	totals []kernel.Pair // for each input, the running totals of its bins
	sum    kernel.Pair
	best   candidate
}

// candidate is the best split of an input. Its gain is 0 if there is none.
type candidate struct {
	gain        float32
	input       int
	missingHigh bool
}

// sliceInputs is how many inputs one task searches.
const sliceInputs = 16

func (g *grower) init(b *Booster) {
	g.Booster, g.starts = b, []int{0}
	for i, bins := range b.data.Bins {
		g.starts = append(g.starts, g.starts[i]+kernel.RoundUp(bins, kernel.BinBlock))
	}
	g.spare, g.choices = g.newTotals(), make([][2]candidate, kernel.RoundUp(len(b.data.Bins), sliceInputs)/sliceInputs)
}

func (g *grower) newTotals() []kernel.Pair { return make([]kernel.Pair, g.starts[len(g.starts)-1]) }

func (g *grower) of(totals []kernel.Pair, input int) []kernel.Pair {
	return totals[g.starts[input]:g.starts[input+1]]
}

func (g *grower) grow(ctx context.Context, output int) (Tree, error) {
	g.start(output)
	err := g.eachGroup(ctx, func(w *scratch, group *groupState) error {
		keys, err := read[uint32](group.Keys, &w.buffers[0])
		if err != nil {
			return err
		}
		g.quantizer.Quantize(group.pairs, group.active, group.r[output], group.h[output], keys)
		return group.addRows(w, group.active, g.data.Stride)
	})
	if err != nil {
		return Tree{}, err
	}
	if err := g.settle(ctx, &g.leaves[0], &leaf{totals: g.spare}); err != nil {
		return Tree{}, err
	}
	for len(g.tree.Splits)+1 < g.Leaves {
		best := 0
		for i := range len(g.tree.Splits) + 1 {
			if g.leaves[i].best.gain > g.leaves[best].best.gain {
				best = i
			}
		}
		if g.leaves[best].best.gain <= 0 {
			break
		}
		if err := g.split(ctx, best); err != nil {
			return Tree{}, err
		}
	}
	for i := range len(g.tree.Splits) + 1 {
		g.tree.Values = append(g.tree.Values, g.value(g.leaves[i].sum))
	}
	return g.tree, g.eachGroup(ctx, func(_ *scratch, group *groupState) error {
		group.addLeaves(&g.tree, output)
		return nil
	})
}

func (g *grower) start(output int) {
	const fewestUnits = 8 // under which rounding would decide a leaf's value
	for len(g.leaves) < g.Leaves {
		g.leaves = append(g.leaves, leaf{totals: g.newTotals()})
	}
	g.tree, g.seed = Tree{}, kernel.Scramble(kernel.Scramble(g.Seed)+uint64(len(g.Trees))+1)
	g.quantizer = g.Booster.quantizer(output, g.seed)
	hScale := float64(g.quantizer.HScale)
	g.search = kernel.Search{
		Penalty:  float32(min(max(g.Penalty*hScale, 1), 1<<50)),
		TooLight: int32(min(max(g.MinCurvature*hScale, fewestUnits), math.MaxInt32)),
	}
}

// value returns what a leaf adds to the score: a share of Newton's step, which is bounded where the
// curvature may vanish.
func (g *grower) value(sum kernel.Pair) float32 {
	const longest = 4
	r, h := kernel.Unpair(sum)
	curvature := (float64(h) + float64(g.search.Penalty)) / float64(g.quantizer.HScale)
	step := -float64(r) / float64(g.quantizer.RScale) / curvature
	if classes := float64(g.loss.Outputs); classes > 2 { // whose curvature is a bound, and tight only for two
		step *= 2 * (classes - 1) / classes
	}
	if !g.loss.Kind.Residual() {
		step = max(-longest, min(step, longest))
	}
	return float32(g.Rate * step)
}

// addRows adds the chosen rows that are in the sample to the worker's histograms.
func (g *groupState) addRows(w *scratch, chosen []uint32, stride int) error {
	const cached = 64 << 10 // the bytes of records that stay near from one panel to the next
	rows := kernel.Select(w.rows, chosen[:len(g.active)], g.active)
	if len(rows) == 0 {
		return nil
	}
	records, err := g.Records.Bytes(&w.buffers[1])
	if err != nil {
		return err
	}
	w.filled = true
	for step := max(cached/stride, 1024); len(rows) > 0; rows = rows[min(step, len(rows)):] {
		for i := range w.panels {
			w.panels[i].Histogram(records[i*kernel.PanelInputs:], stride, g.pairs, rows[:min(step, len(rows))])
		}
	}
	return nil
}

// split splits a leaf by its best candidate.
func (g *grower) split(ctx context.Context, at int) error {
	index := len(g.tree.Splits)
	low, high := &g.leaves[at], &g.leaves[index+1]
	s, lowSum := g.place(low)
	s.Leaf = uint8(at)
	g.tree.Splits = append(g.tree.Splits, s)
	low.sum, high.sum = lowSum, low.sum-lowSum
	_, lowH := kernel.Unpair(low.sum)
	_, highH := kernel.Unpair(high.sum)
	small, large, last := high, low, index+2 == g.Leaves
	if lowH < highH {
		small, large = low, high
		low.totals, high.totals = high.totals, low.totals
	}
	err := g.eachGroup(ctx, func(w *scratch, group *groupState) error {
		if err := group.route(w, &g.tree, index, small == high); err != nil || last {
			return err
		}
		return group.addRows(w, w.chosen, g.data.Stride)
	})
	if err != nil || last {
		return err
	}
	return g.settle(ctx, small, large)
}

// place returns a leaf's best split, and the sum of its low side. A threshold lies in the middle of empty bins.
func (g *grower) place(l *leaf) (Split, kernel.Pair) {
	totals, search := g.of(l.totals, l.best.input), g.search
	if search.All = l.sum; l.best.missingHigh {
		search.Skipped = totals[Missing]
	}
	_, first := search.Best(totals)
	last := first
	for totals[last+1] == totals[first] {
		last++
	}
	s := Split{Input: uint16(l.best.input), Threshold: uint8((first + last) / 2), MissingHigh: l.best.missingHigh}
	s.Value = g.value(l.sum)
	low := totals[first] - search.Skipped
	if totals[Missing] == 0 { // rows without a value will go where most went
		_, lowH := kernel.Unpair(low)
		_, allH := kernel.Unpair(l.sum)
		s.MissingHigh = lowH < allH-lowH
	}
	return s, low
}

// settle moves the workers' histograms into a leaf, takes them from its sibling, and finds the best split of each.
func (g *grower) settle(ctx context.Context, small, large *leaf) error {
	if g.ranks.Size() > 1 {
		if err := g.allReduce(ctx); err != nil {
			return err
		}
	}
	root := len(g.tree.Splits) == 0
	if root {
		small.sum = 0
		for _, sum := range g.gather(0) {
			small.sum += sum
		}
	}
	g.eachSlice(func(_, slice int) {
		best := [2]candidate{}
		for input := slice * sliceInputs; input < min((slice+1)*sliceInputs, len(g.data.Bins)); input++ {
			kernel.Cumulate(g.of(small.totals, input), g.of(large.totals, input), g.gather(input))
			g.try(&best[0], small, input, 0)
			g.try(&best[1], large, input, 1)
		}
		g.choices[slice] = best
	})
	small.best, large.best = candidate{}, candidate{}
	for _, best := range g.choices {
		for side, l := range [2]*leaf{small, large} {
			if best[side].gain > l.best.gain {
				l.best = best[side]
			}
		}
	}
	for i := range g.scratch {
		g.scratch[i].filled = false
	}
	return nil
}

// eachSlice uses one thread where the others would mostly wait.
func (g *grower) eachSlice(body func(worker, slice int)) {
	const manyBins = 1 << 15
	if len(g.groups) > 1 || len(g.spare) > manyBins {
		g.workers.For(len(g.choices), body)
		return
	}
	for slice := range g.choices {
		body(0, slice)
	}
}

// gather moves all workers' sums of an input to the first one's, and returns those.
func (g *grower) gather(input int) []kernel.Pair {
	bins, panel, lane := g.starts[input+1]-g.starts[input], input/kernel.PanelInputs, input%kernel.PanelInputs
	sums := g.scratch[0].panels[panel][lane][:bins]
	for i := 1; i < len(g.scratch); i++ {
		if w := &g.scratch[i]; w.filled {
			own := w.panels[panel][lane][:bins]
			for bin, sum := range own {
				sums[bin] += sum
			}
			clear(own)
		}
	}
	return sums
}

func (g *grower) allReduce(ctx context.Context) error {
	g.shared = g.shared[:0]
	for input := range g.data.Bins {
		g.shared = append(g.shared, kernel.View[int64](g.gather(input))...)
	}
	err := g.ranks.AllReduce(ctx, g.shared)
	for input := range g.data.Bins {
		copy(g.gather(input), g.of(kernel.View[kernel.Pair](g.shared), input))
	}
	return err
}

// try makes an input the best candidate of one side of the last split, if it is drawn and is better.
func (g *grower) try(best *candidate, l *leaf, input, side int) {
	r, h := kernel.Unpair(l.sum)
	draw := kernel.Scramble(g.seed + uint64(input)<<16 + uint64(2*len(g.tree.Splits)+side))
	if h/2 <= g.search.TooLight || float64(uint32(draw)) >= g.Inputs*(1<<32) && len(g.data.Bins) > 2 {
		return
	}
	totals, search := g.of(l.totals, input), g.search
	search.All = l.sum
	c := candidate{gain: search.Gain(totals), input: input}
	if search.Skipped = totals[Missing]; search.Skipped != 0 {
		if gain := search.Gain(totals); gain > c.gain {
			c.gain, c.missingHigh = gain, true
		}
	}
	c.gain -= float32(r) * float32(r) / (float32(h) + search.Penalty)
	if c.gain > best.gain {
		*best = c
	}
}

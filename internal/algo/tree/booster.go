package tree

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// Settings shape the trees.
type Settings struct {
	Leaves int
	Rate   float64
	// Penalty is added to a leaf's curvature, and MinCurvature is the least that it may have.
	Penalty, MinCurvature float64
	// Inputs is the share of them that each leaf tries.
	Inputs float64
	// Thinning is how many times the mean gradient a row needs to be sure of a place in a tree's sample.
	// With 0 all rows have one.
	Thinning float64
	Seed     uint64
}

// Booster adds trees to the scores of some data. All ranks must make the same calls.
type Booster struct {
	Settings
	// Trees has those so far, which take turns among the outputs.
	Trees []Tree
	// HeldLoss is the weighted sum of the loss over the held-out rows, and TrainedLoss that over the others, which
	// only Measure sets.
	HeldLoss, TrainedLoss float64

	data    *Data
	loss    loss.Loss
	workers *parallel.Pool
	ranks   comm.Group
	groups  []groupState
	scratch []scratch // by worker
	sizes   []size    // by output
	grower  grower
}

type groupState struct {
	*Group
	scores, r, h [][]float32 // by output; r and h have the rows' weights in them
	pairs        []kernel.Pair
	active       []uint32
	leaves       []uint8
	probes       []uint16 // the rows by which the mean derivatives are estimated
}

type scratch struct {
	buffers [3][]byte
	losses  []float32
	r, h    [][]float32
	largest []float32 // by output, of r and then of h
	sum     kernel.ExactSum
	chosen  []uint32
	rows    []uint16
	panels  []kernel.Panel
	filled  bool // the panels are not all zero
}

// size describes an output's derivatives.
type size struct{ largestR, largestH, meanR, meanH float64 }

// Cost returns the bytes that a booster takes.
func Cost(d *Data, outputs, leaves, workers int) int64 {
	bytes, widest := int64(0), 0
	for _, g := range d.Groups {
		bytes, widest = bytes+int64(Padded(g.Rows))*int64(12*outputs+10), max(widest, g.Rows)
	}
	for _, bins := range d.Bins {
		bytes += 8 * int64(kernel.RoundUp(bins, kernel.BinBlock)) * int64(leaves+1)
	}
	return bytes + int64(workers)*int64(Stride(len(d.Bins)))*int64(8*kernel.BinStride+widest)
}

// New returns a booster whose rows all have the given scores, by output.
func New(ctx context.Context, d *Data, l loss.Loss, start []float64, workers *parallel.Pool,
	ranks comm.Group) (*Booster, error) {
	b := &Booster{data: d, loss: l, workers: workers, ranks: ranks, sizes: make([]size, l.Outputs)}
	b.groups, b.scratch = make([]groupState, len(d.Groups)), make([]scratch, workers.Size())
	b.grower.init(b)
	widest := 0
	for _, g := range d.Groups {
		widest = max(widest, Padded(g.Rows))
	}
	for i := range b.scratch {
		b.scratch[i] = scratch{
			losses: make([]float32, widest), r: make([][]float32, l.Outputs), h: make([][]float32, l.Outputs),
			largest: make([]float32, 2*l.Outputs), chosen: make([]uint32, widest/kernel.RowBlock),
			rows: make([]uint16, widest+kernel.RowSlack), panels: make([]kernel.Panel, Stride(len(d.Bins))/kernel.PanelInputs),
		}
	}
	return b, workers.ForErr(ctx, len(d.Groups), func(worker, i int) error {
		return b.groups[i].init(&d.Groups[i], start, d.Rows, &b.scratch[worker])
	})
}

func (g *groupState) init(group *Group, start []float64, allRows int64, w *scratch) error {
	const probes = 2048
	rows := Padded(group.Rows)
	planes := func() [][]float32 {
		return slices.Collect(slices.Chunk(make([]float32, len(start)*rows), max(rows, 1)))
	}
	*g = groupState{
		Group: group, scores: planes(), r: planes(), h: planes(), pairs: make([]kernel.Pair, rows),
		active: make([]uint32, rows/kernel.RowBlock), leaves: make([]uint8, rows),
	}
	for k, scores := range g.scores {
		kernel.Fill(scores, float32(start[k]))
	}
	keys, err := read[uint32](g.Keys, &w.buffers[0])
	for row := 0; row < g.Rows && err == nil; row++ {
		if float64(keys[row])*float64(allRows) < probes<<32 {
			g.probes = append(g.probes, uint16(row))
		}
	}
	return err
}

// Scores returns those of a group's rows by output, Padded. Changes count from the next Evaluate.
func (b *Booster) Scores(group int) [][]float32 { return b.groups[group].scores }

// eachGroup runs body on the groups in parallel.
func (b *Booster) eachGroup(ctx context.Context, body func(w *scratch, g *groupState) error) error {
	return b.workers.ForErr(ctx, len(b.groups), func(worker, i int) error {
		if b.groups[i].Rows == 0 {
			return nil
		}
		return body(&b.scratch[worker], &b.groups[i])
	})
}

// Apply adds trees that were grown before.
func (b *Booster) Apply(ctx context.Context, trees []Tree) error {
	first := len(b.Trees)
	b.Trees = append(b.Trees, trees...)
	return b.eachGroup(ctx, func(w *scratch, g *groupState) error {
		for k := range trees {
			t := &trees[k]
			for i := range t.Splits {
				if err := g.route(w, t, i, true); err != nil {
					return err
				}
			}
			g.addLeaves(t, (first+k)%b.loss.Outputs)
		}
		return nil
	})
}

// route applies a tree's i-th split.
func (g *groupState) route(w *scratch, t *Tree, i int, moved bool) error {
	column, err := g.Columns[t.Splits[i].Input].Bytes(&w.buffers[0])
	if err == nil {
		t.rule(i).Route(g.leaves, column, w.chosen, moved)
	}
	return err
}

// addLeaves adds to each row's score the value of its leaf, and puts all rows back in the first.
func (g *groupState) addLeaves(t *Tree, output int) {
	var values [MaxLeaves]float32
	copy(values[:], t.Values)
	scores := g.scores[output]
	for leaves := g.leaves; len(leaves) >= 4 && len(scores) >= 4; leaves, scores = leaves[4:], scores[4:] {
		a, b, c, d := values[leaves[0]], values[leaves[1]], values[leaves[2]], values[leaves[3]]
		scores[0], scores[1], scores[2], scores[3] = scores[0]+a, scores[1]+b, scores[2]+c, scores[3]+d
	}
	clear(g.leaves)
}

// Round grows a tree for each output. Evaluate must come before each round.
func (b *Booster) Round(ctx context.Context) error {
	if err := b.measureDerivatives(ctx); err != nil {
		return err
	}
	for output := range b.loss.Outputs {
		t, err := b.grower.grow(ctx, output)
		if err != nil {
			return err
		}
		b.Trees = append(b.Trees, t)
	}
	return nil
}

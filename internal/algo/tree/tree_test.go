package tree_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/testenv"
)

// table is rows whose label depends on a product of inputs, and on whether one is missing.
type table struct {
	columns         [][]byte
	labels, weights []float32
}

func newTable(random *rand.Rand, rows, inputs int) table {
	t := table{columns: make([][]byte, inputs)}
	for range rows {
		y := random.NormFloat64()
		var x [3]float64
		for i := range t.columns {
			bin := random.IntN([]int{256, 4, 30}[i%3])
			t.columns[i], x[i%3] = append(t.columns[i], uint8(bin)), float64(bin)
		}
		if y += x[0] / 100 * (x[1] - 1); x[2] == tree.Missing || x[2] > 20 {
			y += 2
		}
		t.labels, t.weights = append(t.labels, float32(y)), append(t.weights, float32(random.IntN(4)))
	}
	return t
}

func (t table) booster(test testing.TB, s tree.Settings) *tree.Booster {
	pool, workers := spill.NewPool(math.MaxInt64), parallel.NewPool(1)
	test.Cleanup(workers.Close)
	data, err := tree.SmallData(t.columns, t.labels, t.weights, t.weights, pool)
	testenv.Must(test, err)
	b, err := tree.New(test.Context(), data, loss.Loss{Kind: loss.Squared, Outputs: 1}, []float64{0}, workers,
		comm.Alone())
	testenv.Must(test, err)
	b.Settings = s
	return b
}

func (t table) row(i int) tree.Row {
	row := tree.NewRow(len(t.columns))
	for input, column := range t.columns {
		row.Set(input, column[i])
	}
	return row
}

func (t table) moves(s tree.Split, row int) bool {
	bin := t.columns[s.Input][row]
	return bin == tree.Missing && s.MissingHigh || bin > s.Threshold
}

// gain returns what a split gains among rows with their leaves, or −1 if a side is too light.
func (t table) gain(s tree.Split, leaves []uint8, o tree.Settings) float64 {
	var sums, weights [2]float64
	for row, leaf := range leaves {
		side := 0
		if t.moves(s, row) {
			side = 1
		}
		if leaf == s.Leaf {
			sums[side] += float64(t.weights[row]) * float64(t.labels[row])
			weights[side] += float64(t.weights[row])
		}
	}
	if min(weights[0], weights[1]) < o.MinCurvature {
		return -1
	}
	rating := func(sum, weight float64) float64 { return sum * sum / (weight + o.Penalty) }
	return rating(sums[0], weights[0]) + rating(sums[1], weights[1]) - rating(sums[0]+sums[1], weights[0]+weights[1])
}

func TestSplitsAgreeWithBruteForce(t *testing.T) {
	settings := tree.Settings{Leaves: 7, Rate: 1, Penalty: 2, MinCurvature: 4.5, Inputs: 1}
	missingHigh := 0
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 1))
		data := newTable(random, 60+random.IntN(150), 3+random.IntN(8))
		b := data.booster(t, settings)
		testenv.Must(t, cmp.Or(b.Evaluate(t.Context()), b.Round(t.Context())))
		grown, leaves := b.Trees[0], make([]uint8, len(data.labels))
		if len(grown.Values) != settings.Leaves {
			t.Fatalf("seed %d: %d leaves", seed, len(grown.Values))
		}
		for i, split := range grown.Splits {
			best := 0.0
			for input, column := range data.columns {
				for k := range 2 * (i + 1) * int(slices.Max(column)) {
					s := tree.Split{Input: uint16(input), Leaf: uint8(k / 2 % (i + 1)), Threshold: uint8(k / 2 / (i + 1)),
						MissingHigh: k%2 == 1}
					best = max(best, data.gain(s, leaves, settings))
				}
			}
			if got := data.gain(split, leaves, settings); got < best*(1-1e-4) {
				t.Fatalf("seed %d: split %d gains %g, and the best %g", seed, i, got, best)
			}
			for row, leaf := range leaves {
				if leaf == split.Leaf && data.moves(split, row) {
					leaves[row] = uint8(i + 1)
					if data.columns[split.Input][row] == tree.Missing {
						missingHigh++
					}
				}
			}
		}
		sums, weights := make([]float64, settings.Leaves), make([]float64, settings.Leaves)
		for row, leaf := range leaves {
			sums[leaf] += float64(data.weights[row] * data.labels[row])
			weights[leaf] += float64(data.weights[row])
		}
		for leaf, value := range grown.Values {
			if want := sums[leaf] / (weights[leaf] + settings.Penalty); math.Abs(float64(value)-want) > 1e-3 {
				t.Errorf("seed %d: leaf %d adds %g, want %g", seed, leaf, value, want)
			}
		}
	}
	if missingHigh == 0 {
		t.Error("no missing value went to the high side")
	}
}

func grow(t testing.TB, data table, rounds, leaves int) *tree.Booster {
	b := data.booster(t, tree.Settings{Leaves: leaves, Rate: 0.1, Penalty: 1, MinCurvature: 2, Inputs: 0.5, Thinning: 1.5})
	for range rounds {
		testenv.Must(t, cmp.Or(b.Evaluate(t.Context()), b.Round(t.Context())))
	}
	return b
}

func TestAStoredForestScoresAsTrainingDid(t *testing.T) {
	data := newTable(rand.New(rand.NewPCG(1, 2)), 1000, 11)
	b := grow(t, data, 21, tree.MaxLeaves)
	var e container.Encoder
	tree.Encode(&e, b.Trees)
	d := container.NewDecoder(e.Data)
	trees := tree.Decode(d, len(data.columns))
	testenv.Must(t, d.Err())
	replayed := data.booster(t, b.Settings)
	testenv.Must(t, replayed.Apply(t.Context(), trees))
	if !slices.Equal(replayed.Scores(0)[0], b.Scores(0)[0]) {
		t.Error("applying the trees gives other scores than growing them")
	}
	forest, credits := tree.NewForest(trees, 1), make([]float64, len(data.columns))
	for i := range data.labels {
		forest.Attribute(credits, data.row(i), 0)
		score, sum := forest.Score(data.row(i), 0), forest.Base(0)
		for _, credit := range credits {
			sum += credit
		}
		if want := float64(b.Scores(0)[0][i]); math.Abs(score-want) > 1e-5 || math.Abs(sum-score) > 1e-12 {
			t.Fatalf("row %d scores %g, its credits add up to %g, and training had %g", i, score, sum, want)
		}
	}
	if d := container.NewDecoder(e.Data); tree.Decode(d, 2) != nil && d.Err() == nil {
		t.Error("splits on inputs that do not exist were read")
	}
}

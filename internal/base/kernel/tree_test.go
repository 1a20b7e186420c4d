package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func drawn[T any](n int, draw func() T) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = draw()
	}
	return list
}

func TestQuantizeEqualsGoAndHasNoBias(t *testing.T) {
	const n = 1 << 15
	random := rand.New(rand.NewPCG(1, 1))
	r := drawn(n, func() float32 { return float32(random.NormFloat64() + 0.5) })
	h, keys := drawn(n, random.Float32), drawn(n, random.Uint32)
	r[0], h[0] = 0, 0
	q := Quantizer{Seed: 7, RChance: 0.4, HChance: 0.6, RScale: 1.5, HScale: 2}
	pairs, active := make([]Pair, n), make([]uint32, n/RowBlock)
	wantPairs, wantActive := slices.Clone(pairs), slices.Clone(active)
	q.Quantize(pairs, active, r, h, keys)
	q.quantizeGo(wantPairs, wantActive, r, h, keys)
	if !slices.Equal(pairs, wantPairs) || !slices.Equal(active, wantActive) || active[0]&1 != 0 {
		t.Fatal("the versions differ, or a row without weight is kept")
	}
	var sum Pair
	var wantR, wantH float64
	for i, pair := range pairs {
		sum, wantR, wantH = sum+pair, wantR+1.5*float64(r[i]), wantH+2*float64(h[i])
	}
	if r, h := Unpair(sum); math.Abs(float64(r)/wantR-1) > 0.04 || math.Abs(float64(h)/wantH-1) > 0.04 {
		t.Errorf("the sums are %d and %d, want about %.0f and %.0f", r, h, wantR, wantH)
	}
}

func TestRouteSelectAndHistogram(t *testing.T) {
	const stride = 16
	random := rand.New(rand.NewPCG(2, 2))
	anyByte := func() uint8 { return uint8(random.Uint32()) }
	for range 300 {
		n, moved := RowBlock*random.IntN(9), random.IntN(2) == 0
		rule := Rule{From: 127 * (anyByte() % 3), To: anyByte(), Shift: anyByte() % 2, Threshold: anyByte()}
		before, bins := drawn(n, func() uint8 { return 127 * (anyByte() % 3) }), drawn(n, anyByte)
		active, records, pairs := drawn(n/RowBlock, random.Uint32), drawn(n*stride, anyByte), drawn(n, random.Uint64)
		wantLeaves, wantRows, want := slices.Clone(before), []uint16{}, new(Panel)
		for row, leaf := range before {
			above := bins[row]-rule.Shift > rule.Threshold
			if leaf == rule.From && above {
				wantLeaves[row] = rule.To
			}
			if leaf == rule.From && above == moved && active[row/RowBlock]>>(row%RowBlock)&1 == 1 {
				wantRows = append(wantRows, uint16(row))
				for input := range want {
					want[input][records[row*stride+input]] += pairs[row]
				}
			}
		}
		for _, route := range []func([]uint8, []uint8, []uint32, bool){rule.Route, rule.routeGo} {
			leaves, chosen := slices.Clone(before), drawn(n/RowBlock, random.Uint32)
			route(leaves, bins, chosen, moved)
			rows := Select(make([]uint16, n+RowSlack), chosen, active)
			var got, plain Panel
			got.Histogram(records, stride, pairs, rows)
			plain.histogramGo(records, stride, pairs, rows)
			if !slices.Equal(leaves, wantLeaves) || !slices.Equal(rows, wantRows) ||
				!slices.Equal(selectGo(nil, chosen, active), wantRows) || got != *want || plain != *want {
				t.Fatalf("%+v on %d rows is wrong", rule, n)
			}
		}
	}
}

func TestCumulateAndGainEqualGo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		n := BinBlock * (1 + random.IntN(32))
		sums := drawn(n, func() Pair { return MakePair(random.Int32N(1<<22)-1<<21, random.Int32N(1<<22)) })
		small, large := make([]Pair, n), drawn(n, random.Uint64)
		wantSmall, wantLarge := slices.Clone(small), slices.Clone(large)
		cumulateGo(wantSmall, wantLarge, slices.Clone(sums))
		Cumulate(small, large, sums)
		if !slices.Equal(small, wantSmall) || !slices.Equal(large, wantLarge) || slices.Max(sums) != 0 {
			t.Fatal("the totals differ")
		}
		s := Search{Skipped: small[0] * uint64(random.IntN(2)), All: small[n-1], Penalty: 1000,
			TooLight: random.Int32N(1 << 24)}
		if want, _ := s.Best(small); s.Gain(small) != want {
			t.Fatalf("the gain is %g, want %g", s.Gain(small), want)
		}
	}
}

func TestWalkEqualsGo(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	row := drawn(300, func() uint8 { return uint8(random.Uint32()) })
	nodes := drawn(100, func() Node {
		return Node{Low: random.Uint32N(99), Slot: uint16(random.IntN(300)), Threshold: row[random.IntN(300)]}
	})
	for steps := range 20 {
		got := [WalkLanes]uint32(drawn(WalkLanes, func() uint32 { return random.Uint32N(100) }))
		want := got
		Walk(&got, nodes, row, steps)
		if walkGo(&want, nodes, row, steps); got != want {
			t.Fatalf("%d steps end at %v, want %v", steps, got, want)
		}
	}
}

func BenchmarkHistogram(b *testing.B) {
	const n, stride = 1 << 14, 32
	random := rand.New(rand.NewPCG(5, 5))
	records, pairs := drawn(n*stride, func() uint8 { return uint8(random.Uint32()) }), drawn(n, random.Uint64)
	half := drawn(n/RowBlock, random.Uint32)
	rows, panels := Select(make([]uint16, n+RowSlack), half, half), make([]Panel, stride/PanelInputs)
	b.SetBytes(int64(len(rows)) * stride)
	for b.Loop() {
		for i := range panels {
			panels[i].Histogram(records[i*PanelInputs:], stride, pairs, rows)
		}
	}
}

package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomLanes(rng *rand.Rand) Lanes { return Lanes(floats(rng, LaneCount, 0, 2)) }

func TestLanesAreSummedInTheOrderOfPlainLoops(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, offset int) {
		table, values := View[Lanes](floats(rng, 9*LaneCount, 0, 1)), floats(rng, n, offset, 1)
		_, ids := randomCodes(rng, n, len(table), true)
		start, want := randomLanes(rng), slices.Clone(table)
		var got, sums Lanes
		got.Combine(&start, table, ids, values)
		for k := range LaneCount {
			both := [2]float32{start[k]}
			for i, id := range ids {
				both[i%2] += float32(table[id][k] * values[i])
				want[id][k] += float32(start[k] * values[i])
			}
			sums[k] = both[0] + both[1]
		}
		sameBits(t, "Combine", got[:], sums[:])
		start.Spread(table, ids, values)
		sameBits(t, "Spread", View[float32](table), View[float32](want))
	})
}

func TestAHingeStepReachesTheRowsOptimum(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		h := Hinge{Constant: 0.25, Least: 0.1, Square: 1.25, Ridge: 0.5}
		var signs, before Lanes
		for k := range signs {
			signs[k] = float32(rng.IntN(3) - 1)
			before[k] = signs[k] * signs[k] * float32(rng.IntN(2)) * rng.Float32()
		}
		scores, after := randomLanes(rng), before
		if moved := h.Step(&after, &signs, &scores); moved != (after != before) {
			t.Fatalf("moved is %t from %v to %v", moved, before, after)
		}
		for k, sign := range signs {
			change := float64(after[k] - before[k])
			derivative := float64(sign*(scores[k]+h.Steps[k]*h.Square)-sign*sign) + float64(after[k]*h.Ridge)
			left := math.Abs(min(derivative, float64(after[k])*1.75))
			if after[k] < 0 || left > 0.1 || change != 0 && left > 1e-5 || h.Intercepts[k] != h.Steps[k]/4 ||
				math.Abs(float64(h.Gains[k])-1.75*change*change) > 1e-4 {
				t.Fatalf("lane %d goes from %v to %v, with the derivative %v: %+v", k, before[k], after[k], derivative, h)
			}
		}
	}
}

func TestLogsOfRatios(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var r Ratios
	counts, totals := make([]Lanes, 50), make([]Lanes, 50)
	for k := range LaneCount {
		r.Inside[k], r.Total[k], r.Outside[k] = float32(k%2), float32(k/2%2), float32(k/4%2)
		r.Smoothing[k], r.TotalAt[k] = 0.01+rng.Float32(), rng.Uint32N(8)
		for j := range counts {
			counts[j][k], totals[j][k] = float32(j%3)*rng.Float32(), float32(j)*rng.Float32()
		}
	}
	got := slices.Clone(counts)
	r.Logs(got, totals)
	for j := range counts {
		var want Lanes
		for k, x := range counts[j] {
			total := totals[j][r.TotalAt[k]]
			ratio := (r.Inside[k]*x + r.Total[k]*total + r.Smoothing[k]) / (r.Outside[k]*max(total-x, 0) + r.Smoothing[k])
			if want[k] = roughLog(ratio); math.Abs(float64(want[k])-math.Log(float64(ratio))) > 1e-4 {
				t.Fatalf("the logarithm of %g is not %g", ratio, want[k])
			}
		}
		sameBits(t, "Logs", got[j][:], want[:])
	}
}

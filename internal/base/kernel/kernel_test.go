package kernel

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachShape runs check at every length around the vector sizes and at every alignment.
func eachShape(check func(rng *rand.Rand, n, offset int)) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := range 70 {
		for offset := range 8 {
			check(rng, n, offset)
		}
	}
	check(rng, 20001, 0)
}

func floats(rng *rand.Rand, n, offset int, size float64) []float32 {
	x := make([]float32, n+offset)[offset:]
	for i := range x {
		x[i] = float32(rng.NormFloat64() * size * rng.Float64() * float64(min(1, rng.IntN(20))))
	}
	return x
}

func randomCodes(rng *rand.Rand, n, limit int, wide bool) (Codes, []uint32) {
	narrow, plain := make([]uint16, n), make([]uint32, n)
	for i := range plain {
		plain[i] = uint32(rng.IntN(1 + rng.IntN(limit)))
		narrow[i] = uint16(plain[i])
	}
	if wide {
		return Codes{View[byte](plain), true}, plain
	}
	return Codes{View[byte](narrow), false}, plain
}

func sameBits(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if !slices.Equal(View[uint32](got), View[uint32](want)) {
		t.Fatalf("%s differs from the Go version at length %d", what, len(want))
	}
}

func TestFindMatchesGo(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, offset int) {
		text := make([]byte, 5*n+offset)[offset:]
		for i := range text {
			text[i] = byte(254 + rng.IntN(2+offset*offset))
		}
		got, want := Find([]uint32{7}, text, 254, 255), findGo([]uint32{7}, text, 0, 254, 255, false)
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		got, want = FindBreaks([]uint32{7}, text, 254, 255), findGo([]uint32{7}, text, 0, 254, 255, true)
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestCountUpTo(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for size := range 300 {
		text, last, want := make([]byte, size+1), byte(random.IntN(127)), 0
		for i := range text {
			text[i] = byte(random.IntN(128))
			if text[i] <= last {
				want++
			}
		}
		if ascii, count := CountUpTo(text, last); !ascii || count != want || !IsASCII(text) {
			t.Fatalf("%q: %v, %d; want %d", text, ascii, count, want)
		}
		text[random.IntN(len(text))] |= 0x80
		if ascii, _ := CountUpTo(text, last); ascii || IsASCII(text) {
			t.Fatalf("%q is not ASCII", text)
		}
	}
}

func TestHashCellsMatchesGo(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, _ int) {
		h, text := Hash{rng.Uint64(), 60}, View[byte](floats(rng, 40, 0, 1))[:100]
		cells, keys, homes := make([][2]uint32, n), make([]uint64, n), make([]uint64, n)
		for i := range cells {
			end := rng.IntN(len(text) + 1)
			cells[i] = [2]uint32{uint32(max(0, end-rng.IntN(1+rng.IntN(40)))), uint32(end)}
		}
		h.Cells(keys, homes, text, cells, make([]byte, 16*16))
		for i, c := range cells {
			if key := h.Key(text[c[0]:c[1]:c[1]]); keys[i] != key || homes[i] != h.Home(key) {
				t.Fatalf("cell %v: got key %x and home %d, want %x and %d", c, keys[i], homes[i], key, h.Home(key))
			}
		}
	})
}

func TestJoinBitsMatchesGo(t *testing.T) {
	var ranges [256][2]uint32
	for s := range uint32(len(ranges)) {
		ranges[s] = [2]uint32{s << (s % 33), s % 33}
	}
	eachShape(func(rng *rand.Rand, n, offset int) {
		symbols, extra := View[byte](floats(rng, n, offset, 1))[:n], View[byte](floats(rng, n+2, offset, 1))
		got, want := make([]uint32, n), make([]uint32, n)
		if JoinBits(got, symbols, extra, &ranges) != joinBitsGo(want, symbols, extra, &ranges) || !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestGatherAndSweepMatchGo(t *testing.T) {
	const limit = 50
	eachShape(func(rng *rand.Rand, n, offset int) {
		step, r, h := floats(rng, limit, 0, 1), floats(rng, n, offset, 1), floats(rng, n, offset, 1)
		last, plainLast := randomCodes(rng, n, limit, offset&1 > 0)
		codes, plain := randomCodes(rng, n, limit, offset&2 > 0)
		want := slices.Clone(r)
		Gather(r, step, last)
		gatherGo(want, step, plainLast)
		sameBits(t, "Gather", r, want)

		scales := [2]Scale{NewScale(20, int64(n)), NewScale(5, int64(n))}
		sums, wantSums := make([]int64, 2*limit), make([]int64, 2*limit)
		Sweep(r, h, step, last, codes, sums, scales)
		sweepGo(want, h, step, plainLast, plain, wantSums, scales)
		sameBits(t, "Sweep", r, want)
		if !slices.Equal(sums, wantSums) {
			t.Fatalf("sums differ at length %d", n)
		}
		inFloats := 0.0
		for i, code := range plain {
			if code == 0 {
				inFloats += float64(r[i])
			}
		}
		if got := float64(sums[0]) * scales[0].Unit(); math.Abs(got-inFloats) > 1e-8 {
			t.Fatalf("fixed-point sum %v, want %v", got, inFloats)
		}
	})
}

// Entries with explicit values of 1 take the Go path.
func TestEntriesMatchGo(t *testing.T) {
	const limit, rows = 9, 43
	eachShape(func(rng *rand.Rand, n, offset int) {
		unit := Entries{IDs: make([]uint32, n+offset)[offset:], Rows: make([]uint16, n+offset)[offset:]}
		for i := range n {
			unit.IDs[i], unit.Rows[i] = uint32(rng.IntN(limit)), uint16(rng.IntN(rows))
		}
		explicit := Entries{unit.IDs, slices.Repeat([]float32{1}, n), unit.Rows}
		step, r, h := floats(rng, limit, 0, 1), floats(rng, rows, offset, 1), floats(rng, rows, offset, 1)
		want, moves, wantMoves := slices.Clone(r), make([]float32, rows), make([]float32, rows)
		unit.Follow(r, h, step)
		explicit.Follow(want, h, step)
		sameBits(t, "Follow", r, want)
		unit.Gather(moves, step)
		explicit.Gather(wantMoves, step)
		sameBits(t, "Gather", moves, wantMoves)

		scale := NewScale(1e5, int64(n+rows))
		pairs, triples := make([]int64, 2*limit), make([]int64, 3*limit)
		unit.Accumulate(pairs, r, h, [2]Scale{scale, 2 * scale})
		explicit.Accumulate(triples, r, h, [2]Scale{scale, 2 * scale})
		for id := range limit {
			if !slices.Equal(pairs[2*id:][:2], triples[3*id:][:2]) {
				t.Fatalf("sums differ at length %d", n)
			}
		}
		var squares int64
		for row, x := range moves {
			squares += scale.Fix(float64(float32(x * x * h[row])))
		}
		if got := unit.TakeSquares(moves, h, scale); got != squares || MaxAbs(moves) != 0 {
			t.Fatalf("TakeSquares gave %d and left %v, want %d and zeros", got, moves, squares)
		}
	})
}

func TestFloatKernelsMatchGo(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, offset int) {
		z, y := floats(rng, n, offset, 40), make([]float32, n)
		var got, want [6][]float32
		for k := range got {
			got[k], want[k] = slices.Clone(z), make([]float32, n)
		}
		var largest float32
		var dot int64
		scale, wide := NewScale(1e5, int64(n)), make([]float64, n)
		for i := range z {
			y[i] = float32(2*rng.IntN(2) - 1)
			want[0][i], want[1][i], want[2][i] = logisticGo(z[i], y[i])
			want[3][i] = expGo(z[i])
			want[4][i] = z[i] * y[i]
			wide[i] = rng.NormFloat64()
			want[5][i] = z[i] + float32(y[i]*0.3)
			dot += scale.Fix(float64(wide[i] * float64(z[i])))
			largest = max(largest, z[i], -z[i])
		}
		Logistic(got[0], got[1], got[2], z, y)
		Exp(got[3])
		Multiply(got[4], y)
		AddScaled(got[5], y, 0.3)
		if got := scale.Dot(wide, z); got != dot {
			t.Fatalf("Dot %v, want %v", got, dot)
		}
		for k, what := range []string{"loss", "r", "h", "Exp", "Multiply", "AddScaled"} {
			sameBits(t, what, got[k], want[k])
		}
		if MaxAbs(z) != largest {
			t.Fatalf("MaxAbs %v, want %v", MaxAbs(z), largest)
		}
	})
}

// One entry at a time goes through Go, and many through the assembly.
func TestEntriesWithValuesMatchGo(t *testing.T) {
	const limit, rows = 9, 43
	eachShape(func(rng *rand.Rand, n, offset int) {
		all := Entries{make([]uint32, n), floats(rng, n, offset, 1), make([]uint16, n)}
		for i := range n {
			all.IDs[i], all.Rows[i] = uint32(rng.IntN(limit)), uint16(rng.IntN(rows))
		}
		step, r, h, scale := floats(rng, limit, 0, 1), floats(rng, rows, 0, 1), floats(rng, rows, 0, 1), NewScale(1e5, int64(n))
		run := func(size int) (followed, moves []float32, sums []int64) {
			followed, moves, sums = slices.Clone(r), make([]float32, rows), make([]int64, 3*limit)
			for i := 0; i < n; i += size {
				e := Entries{all.IDs[i:][:size], all.Values[i:][:size], all.Rows[i:][:size]}
				e.Follow(followed, h, step)
				e.Gather(moves, step)
				e.Accumulate(sums, r, h, [2]Scale{scale, 2 * scale})
			}
			return followed, moves, sums
		}
		followed, moves, sums := run(n)
		wantFollowed, wantMoves, wantSums := run(1)
		sameBits(t, "Follow", followed, wantFollowed)
		sameBits(t, "Gather", moves, wantMoves)
		if !slices.Equal(sums, wantSums) {
			t.Fatalf("sums differ at length %d", n)
		}
	})
}

func TestLogsMatchGo(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, _ int) {
		x := []float64{1, 0.5, math.Sqrt2, math.Sqrt2 / 2}
		for range n {
			x = append(x, math.Exp(100*rng.NormFloat64()))
		}
		got := slices.Clone(x)
		Logs(got)
		for i := range x {
			if got[i] != Log(x[i]) {
				t.Fatalf("the logarithm of %v is %v, want %v", x[i], got[i], Log(x[i]))
			}
		}
	})
}

// One element at a time goes through Go, and many through the assembly.
func TestLossKernelsMatchGo(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, offset int) {
		z, y, p := floats(rng, n, offset, 4), floats(rng, n, offset, 4), floats(rng, n, offset, 1)
		delta := []float32{1.5, math.MaxFloat32}[rng.IntN(2)]
		var got, want [5][]float32
		for k := range got {
			got[k], want[k] = slices.Clone(z), slices.Clone(z)
		}
		run := func(out [5][]float32, from, to int) {
			Huber(out[0][from:to], out[1][from:to], out[2][from:to], y[from:to], delta)
			SoftmaxCurvature(out[3][from:to], p[from:to])
			RaiseTo(out[4][from:to], y[from:to])
		}
		run(got, 0, n)
		for i := range n {
			run(want, i, i+1)
		}
		for k, what := range []string{"loss", "r", "h", "SoftmaxCurvature", "RaiseTo"} {
			sameBits(t, what, got[k], want[k])
		}
	})
}

func TestAccuracyAgainstMath(t *testing.T) {
	near := func(what string, x, got, want, tolerance float64) {
		if math.Abs(got-want) > tolerance*math.Abs(want) {
			t.Fatalf("%s(%v) = %v, want %v", what, x, got, want)
		}
	}
	for x := float32(-ExpLimit); x < ExpLimit; x += 0.0137 {
		z := float64(x)
		loss, r, h := logisticGo(x, 1)
		near("exp", z, float64(expGo(x)), math.Exp(z), 2e-7)
		near("loss", z, float64(loss), math.Log1p(math.Exp(-z)), 5e-7)
		near("r", z, float64(r), -1/(1+math.Exp(z)), 5e-7)
		near("h", z, float64(h), 1/(2+2*math.Cosh(z)), 5e-7)
		near("Log", z, Log(math.Exp(z)), math.Log(math.Exp(z)), 1e-15)
		near("Exp64", 11*z, Exp64(11*z), math.Exp(11*z), 1e-15)
	}
}

func TestExactSumEqualsBigFloat(t *testing.T) {
	x := floats(rand.New(rand.NewPCG(3, 4)), 5000, 0, 1e6)
	var sum ExactSum
	sum.Add(x)
	exact := new(big.Float).SetPrec(400)
	for _, v := range x {
		exact.Add(exact, big.NewFloat(float64(v)))
	}
	if want, _ := exact.Float64(); math.Abs(sum.Value()-want) > 1e-15*math.Abs(want) {
		t.Errorf("got %v, want %v", sum.Value(), want)
	}
	sum.Add([]float32{float32(math.NaN())})
	if !math.IsInf(sum.Value(), 1) {
		t.Errorf("with a NaN got %v", sum.Value())
	}
}

func BenchmarkRows(b *testing.B) {
	const n, limit = 1 << 19, 4000
	rng := rand.New(rand.NewPCG(1, 2))
	step, r, h, y := floats(rng, limit, 0, 1e-9), floats(rng, n, 0, 1), floats(rng, n, 0, 1), floats(rng, n, 0, 1)
	codes, _ := randomCodes(rng, n, limit, false)
	sums, loss := make([]int64, 2*limit), make([]float32, n)
	for name, run := range map[string]func(){
		"Sweep":    func() { Sweep(r, h, step, codes, codes, sums, [2]Scale{NewScale(9, n), NewScale(9, n)}) },
		"Gather":   func() { Gather(loss, step, codes) },
		"Logistic": func() { Logistic(loss, loss, loss, h, y) },
		"ExactSum": func() { new(ExactSum).Add(h) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/row")
		})
	}
}

func TestNarrowKeepsEveryNumber(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, offset int) {
		_, small := randomCodes(rng, n, 1<<8, true)
		_, large := randomCodes(rng, n, 1<<16, true)
		bytes, halves, words := make([]uint8, n+offset)[offset:], make([]uint16, n+offset)[offset:], make([]uint32, n)
		Narrow(bytes, small)
		Narrow(halves, large)
		Narrow(words, large)
		for i := range n {
			if uint32(bytes[i]) != small[i] || uint32(halves[i]) != large[i] || words[i] != large[i] {
				t.Fatalf("number %d of %d changed", i, n)
			}
		}
	})
}

func TestFingerprintCellsMatchesGo(t *testing.T) {
	eachShape(func(rng *rand.Rand, n, _ int) {
		f, text := Fingerprinter{rng.Uint64(), 0x7f}, View[byte](floats(rng, 40, 0, 1))[:100]
		cells, got := make([][2]uint32, n), make([]uint64, n)
		for i := range cells {
			end := rng.IntN(len(text) + 1)
			cells[i] = [2]uint32{uint32(max(0, end-rng.IntN(1+rng.IntN(40)))), uint32(end)}
		}
		f.Cells(got, text, cells)
		for i, c := range cells {
			if want := f.Of(text[c[0]:c[1]:c[1]]); got[i] != want {
				t.Fatalf("cell %v: got %x, want %x", c, got[i], want)
			}
		}
	})
}

package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRowSumsMatchTheirDefinition(t *testing.T) {
	const rows, first, kept = 12, 3, 6
	random := rand.New(rand.NewPCG(1, 2))
	numbers := func(n int) (x []float32) {
		for range n {
			x = append(x, float32(random.NormFloat64()))
		}
		return x
	}
	for width := 1; width < 35; width++ {
		a, b, start := numbers(rows*width), numbers(rows*width), numbers(rows*width)
		sums, products, s := slices.Clone(start), slices.Clone(start), RowSums{Width: width}
		for _, by := range numbers(60) {
			to, from, other := random.IntN(rows), random.IntN(rows), random.IntN(rows)
			s.Append(uint32(to), uint32(from), uint32(other), by)
			for k := 0; k < width && to >= first && to < first+kept; k++ {
				scaled := float32(by * a[from*width+k])
				sums[to*width+k] += scaled
				products[to*width+k] += float32(scaled * b[other*width+k])
			}
		}
		gotSums, gotProducts := slices.Clone(start), slices.Clone(start)
		s.Add(gotSums[first*width:][:kept*width], first, a)
		s.AddProducts(gotProducts[first*width:][:kept*width], first, a, b)
		if !slices.Equal(gotSums, sums) || !slices.Equal(gotProducts, products) {
			t.Errorf("rows of %d differ", width)
		}
		MultiplyAdd(sums[:width], a, b, start)
		for k, x := range sums[:width] {
			if want := float32(a[k]*b[k]) + start[k]; x != want {
				t.Errorf("MultiplyAdd gives %g at %d of %d, want %g", x, k, width, want)
			}
		}
	}
}

func TestAdagradRowsMatchesAdagrad(t *testing.T) {
	s := Step{Rate: 0.3, KeepSquares: 0.9, TakeSquares: 2, Epsilon: 0.1}
	rows := []uint32{7, 0, 11, 3, 4, 9, 1, 2, 10, 6}
	for _, width := range []int{1, 8, 13, 24} {
		var g, start []float32
		for i := range 12 * width {
			g, start = append(g, float32(i%7-3)), append(start, float32(i%5))
		}
		got, want := slices.Concat(start, start), slices.Concat(start, start)
		s.AdagradRows(got[:len(start)], g[:len(rows)*width], got[len(start):], rows)
		for i, row := range rows {
			s.Adagrad(want[int(row)*width:][:width], g[i*width:], want[len(start)+int(row)*width:])
		}
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return max(a-b, b-a) < 1e-5 }) {
			t.Errorf("rows of %d differ", width)
		}
	}
}

func TestRowSumsRefuseARowOutsideTheTable(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("there was no panic")
		}
	}()
	s := RowSums{Width: 8}
	s.Append(0, 2, 0, 1)
	s.Add(make([]float32, 8), 0, make([]float32, 16, 64))
}

func TestPairSumsMatchTheirDefinition(t *testing.T) {
	const tableRows, fields = 30, 5
	random := rand.New(rand.NewPCG(3, 4))
	small := func(n int) []float32 { // whose sums are exact
		x := Floats(n)
		for i := range x {
			x[i] = float32(random.IntN(9) - 4)
		}
		return x
	}
	for width := 1; width < 35; width++ {
		p := PairSums{Width: width, Fields: fields, Table: small(tableRows * width), Weights: small(fields * fields),
			Partners: small(fields * width)}
		for range tableRows {
			p.FieldOf = append(p.FieldOf, uint8(random.IntN(fields)))
		}
		for _, n := range []int{MaxPairRows, 0, 1, 7} {
			rows, by := make([]uint32, n), small(n)
			total, products := make([]float32, width), make([]float32, width)
			for i := range rows {
				rows[i] = uint32(random.IntN(tableRows))
				field := int(p.FieldOf[rows[i]])
				for k := range width {
					e := by[i] * p.Table[int(rows[i])*width+k]
					total[k] += e
					products[k] += e * p.Partners[field*width+k]
					for j, row := range rows[:i] {
						products[k] += e * p.Weights[field*fields+int(p.FieldOf[row])] * by[j] * p.Table[int(row)*width+k]
					}
				}
			}
			if p.Sum(rows, by); !slices.Equal(p.Total, total) || !slices.Equal(p.Products, products) {
				t.Errorf("%d rows of %d differ", n, width)
			}
		}
	}
}

package kernel

import "math"

// Values holds the values of sparse cells. It is empty when all of them are 1.
type Values[F float32 | float64] []F

// At returns the value of cell i.
func (v Values[F]) At(i int) F {
	if len(v) == 0 {
		return 1
	}
	return v[i]
}

// Add appends the value of the cell that follows so many others.
func (v *Values[F]) Add(cells int, value F) {
	if value == 1 && len(*v) == 0 {
		return
	}
	for len(*v) < cells {
		*v = append(*v, 1)
	}
	*v = append(*v, value)
}

// RowEnds sets ends, which must be zeros, to the number of cells up to the end of each row.
// The cells' rows never decrease.
func RowEnds(ends, rows []uint32) {
	for cell, row := range rows {
		ends[row] = uint32(cell + 1)
	}
	for row := 1; row < len(ends); row++ {
		ends[row] = max(ends[row], ends[row-1])
	}
}

// Entries are the non-zero cells of some sparse features. As with Codes, the assembly does not
// check that ids and rows are valid indexes.
type Entries struct {
	IDs    []uint32
	Values Values[float32]
	Rows   []uint16
}

// split returns how many entries the assembly takes, and the rest.
func (e *Entries) split() (int, Entries) {
	n := vectorPart(len(e.IDs), 4)
	rest := Entries{IDs: e.IDs[n:], Rows: e.Rows[n:len(e.IDs)]}
	if len(e.Values) > 0 {
		rest.Values = e.Values[n:len(e.IDs)]
	}
	return n, rest
}

// Gather adds to each row the sum of its values times table[id].
func (e *Entries) Gather(dst, table []float32) {
	n, rest := e.split()
	if n > 0 && len(e.Values) > 0 {
		scatterValuesAVX2(&dst[0], &table[0], &e.Values[0], &e.IDs[0], &e.Rows[0], n)
	} else if n > 0 {
		scatterAVX2(&dst[0], &table[0], &e.IDs[0], &e.Rows[0], n)
	}
	for i, id := range rest.IDs {
		dst[rest.Rows[i]] += float32(table[id] * rest.Values.At(i))
	}
}

// Follow moves the rows' first derivatives r along a step: r[row] += h[row]·step[id]·value.
func (e *Entries) Follow(r, h, step []float32) {
	n, rest := e.split()
	if n > 0 && len(e.Values) > 0 {
		followValuesAVX2(&r[0], &h[0], &step[0], &e.Values[0], &e.IDs[0], &e.Rows[0], n)
	} else if n > 0 {
		followAVX2(&r[0], &h[0], &step[0], &e.IDs[0], &e.Rows[0], n)
	}
	for i, id := range rest.IDs {
		row := rest.Rows[i]
		r[row] += float32(h[row] * step[id] * rest.Values.At(i))
	}
}

// Accumulate sums r and h by id, two sums an id. With values x there are three: r·x, h·x² and h·x.
func (e *Entries) Accumulate(sums []int64, r, h []float32, scales [2]Scale) {
	n, rest := e.split()
	if n > 0 && len(e.Values) > 0 {
		accumulateValuesAVX2(&sums[0], &r[0], &h[0], (*float64)(&scales[0]), &e.Values[0], &e.IDs[0], &e.Rows[0], n)
	} else if n > 0 {
		accumulateAVX2(&sums[0], &r[0], &h[0], (*float64)(&scales[0]), &e.IDs[0], &e.Rows[0], n)
	}
	rScale, hScale := scales[0], scales[1]
	if len(rest.Values) == 0 {
		pairs := View[[2]int64](sums)
		for i, id := range rest.IDs {
			s, row := &pairs[id], rest.Rows[i]
			s[0] += rScale.Fix(float64(r[row]))
			s[1] += hScale.Fix(float64(h[row]))
		}
		return
	}
	triples := View[[3]int64](sums)
	for i, id := range rest.IDs {
		s, row, x := &triples[id], rest.Rows[i], float64(rest.Values[i])
		hx := float64(h[row]) * x // products of two float32s are exact, fused or not
		s[0] += rScale.Fix(float64(r[row]) * x)
		s[1] += hScale.Fix(float64(hx * x))
		s[2] += hScale.Fix(hx)
	}
}

// TakeSquares returns the sum of Fix(h·x²) over the rows and leaves x zero. x must be zero in the
// rows that have no entry.
func (e *Entries) TakeSquares(x, h []float32, s Scale) (sum int64) {
	take := func(row int) {
		sum += s.Fix(float64(float32(x[row] * x[row] * h[row])))
		x[row] = 0
	}
	n, h := vectorPart(len(x), 8), h[:len(x)]
	if n == 0 || len(e.Rows) < len(x)/8 {
		for _, row := range e.Rows {
			take(int(row))
		}
		return sum
	}
	var sums [4]int64
	squaresAVX2(&sums, &x[0], &h[0], (*float64)(&s), n)
	for row := n; row < len(x); row++ {
		take(row)
	}
	return sum + s.total(sums, n)
}

// total adds the lanes of a vector sum of n terms that each still hold the scale itself.
func (s Scale) total(lanes [4]int64, n int) int64 {
	return lanes[0] + lanes[1] + lanes[2] + lanes[3] - int64(n)*int64(math.Float64bits(float64(s)))
}

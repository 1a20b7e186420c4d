package kernel

//go:generate go run -C gen . -set rows -out ../rows_amd64.s -stubs ../rows_amd64.go -pkg kernel

// RowSums lists additions of rows of one table to rows of another. Rows are Width long, and the
// additions are made in order.
type RowSums struct {
	Width    int
	To, From []uint32
	By       []float32
	Other    []uint32 // for AddProducts
}

// Reset empties the lists and keeps their buffers.
func (s *RowSums) Reset() { *s = RowSums{s.Width, s.To[:0], s.From[:0], s.By[:0], s.Other[:0]} }

// Append lists one more addition.
func (s *RowSums) Append(to, from, other uint32, by float32) {
	s.To, s.From = append(s.To, to), append(s.From, from)
	s.Other, s.By = append(s.Other, other), append(s.By, by)
}

// Add adds By[i]·a[From[i]] to row To[i] of a table. dst holds some rows of that table, from the row
// first on, and additions to its other rows are passed over.
func (s *RowSums) Add(dst []float32, first int, a []float32) {
	width, n, done := s.Width, len(s.To), 0
	from, by, rows := s.From[:n], s.By[:n], len(dst)/width
	if hasAVX2 && n > 0 && rows > 0 {
		done = addRowsAVX2(&dst[0], &a[0], &s.To[0], &from[0], &by[0], first, rows, len(a)/width, 4*width, n)
	}
	for i := done; i < n; i++ {
		if to := int(s.To[i]) - first; uint(to) < uint(rows) {
			AddScaled(dst[to*width:][:width], a[int(from[i])*width:len(a):len(a)], by[i])
		}
	}
}

// AddProducts is Add for By[i]·a[From[i]]·b[Other[i]], multiplied element by element.
func (s *RowSums) AddProducts(dst []float32, first int, a, b []float32) {
	width, n, done := s.Width, len(s.To), 0
	from, other, by, rows := s.From[:n], s.Other[:n], s.By[:n], len(dst)/width
	if hasAVX2 && n > 0 && rows > 0 {
		done = addRowProductsAVX2(&dst[0], &a[0], &s.To[0], &from[0], &by[0], first, rows, len(a)/width, 4*width, n,
			&b[0], &other[0], len(b)/width)
	}
	for i := done; i < n; i++ {
		if to := int(s.To[i]) - first; uint(to) < uint(rows) {
			sums, y := dst[to*width:][:width], b[int(other[i])*width : len(b) : len(b)][:width]
			for k, x := range a[int(from[i])*width : len(a) : len(a)][:width] {
				sums[k] += float32(float32(x*by[i]) * y[k])
			}
		}
	}
}

// AdagradRows is Adagrad for some rows of a table, whose gradients lie one after another in g.
func (s *Step) AdagradRows(table, g, squares []float32, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	width, done := len(g)/len(rows), 0
	if k := s.constants(); hasAVX2 && width%8 == 0 {
		done = adagradRowsAVX2(&table[0], &g[0], &squares[0], &rows[0], &k, min(len(table), len(squares))/width, 4*width, len(rows))
	}
	for i := done; i < len(rows); i++ {
		at := int(rows[i]) * width
		s.Adagrad(table[at:at+width], g[i*width:], squares[at:])
	}
}

// MultiplyAdd sets dst[i] to x[i]·y[i] + z[i]. dst may be any of the others.
func MultiplyAdd(dst, x, y, z []float32) {
	n := vectorPart(len(dst), 8)
	x, y, z = x[:len(dst)], y[:len(dst)], z[:len(dst)]
	if n > 0 {
		multiplyAddAVX2(&dst[0], &x[0], &y[0], &z[0], n)
	}
	for i := n; i < len(dst); i++ {
		dst[i] = float32(x[i]*y[i]) + z[i]
	}
}

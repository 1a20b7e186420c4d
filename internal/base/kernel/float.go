package kernel

import "math"

// ExpLimit bounds the argument of Exp, so that sums and products of its results stay normal.
const ExpLimit = 60

// Exp replaces each x by eˣ, with x clamped to ±ExpLimit.
func Exp(x []float32) {
	n := vectorPart(len(x), 8)
	if n > 0 {
		expAVX2(&x[0], n)
	}
	for i := n; i < len(x); i++ {
		x[i] = expGo(x[i])
	}
}

func expGo(x float32) float32 {
	const rounder = 3 << 22
	if !(x > -ExpLimit) {
		x = -ExpLimit
	}
	x = min(x, ExpLimit)
	shifted := float32(x*math.Log2E) + rounder
	n := shifted - rounder
	x -= float32(n * (355.0 / 512))
	x -= float32(n * (math.Ln2 - 355.0/512))
	p := polynomial(x, &[...]float32{1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1, 1})
	return math.Float32frombits(math.Float32bits(p) + math.Float32bits(shifted)<<23)
}

func polynomial(x float32, coefficients *[8]float32) float32 {
	p := coefficients[0]
	for _, c := range coefficients[1:] {
		p = float32(p*x) + c
	}
	return p
}

// RaiseTo sets each element of dst to that of x where that is greater.
func RaiseTo(dst, x []float32) {
	n, x := vectorPart(len(dst), 8), x[:len(dst)]
	if n > 0 {
		raiseToAVX2(&dst[0], &x[0], n)
	}
	for i := n; i < len(dst); i++ {
		if x[i] > dst[i] {
			dst[i] = x[i]
		}
	}
}

// Multiply multiplies x[i] by by[i].
func Multiply(x, by []float32) {
	n, by := vectorPart(len(x), 8), by[:len(x)]
	if n > 0 {
		multiplyAVX2(&x[0], &by[0], n)
	}
	for i := n; i < len(x); i++ {
		x[i] *= by[i]
	}
}

// Fill sets every element of dst to x.
func Fill(dst []float32, x float32) {
	for n := copy(dst, []float32{x}); n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// AddScaled adds x[i]·by to dst[i].
func AddScaled(dst, x []float32, by float32) {
	n, x := vectorPart(len(dst), 8), x[:len(dst)]
	if n > 0 {
		addScaledAVX2(&dst[0], &x[0], &by, n)
	}
	for i := n; i < len(dst); i++ {
		dst[i] += float32(x[i] * by)
	}
}

// MaxAbs returns the largest magnitude in x, or NaN if x holds one.
func MaxAbs(x []float32) float32 {
	var lanes [8]uint32
	n := vectorPart(len(x), 8)
	if n > 0 {
		maxAbsAVX2(&lanes, &x[0], n)
	}
	return math.Float32frombits(max(maxAbsGo(lanes[:]), maxAbsGo(View[uint32](x[n:]))))
}

func maxAbsGo(bits []uint32) (largest uint32) {
	for _, b := range bits {
		largest = max(largest, b&^(1<<31))
	}
	return largest
}

// Log returns the natural logarithm of a positive, finite x. Unlike math.Log it gives the same
// bits on every machine.
func Log(x float64) float64 {
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	s := (m - 1) / (m + 1)
	square, p := s*s, 0.0
	series := [...]float64{2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2}
	for _, c := range series {
		p = float64(p*square) + c
	}
	return float64(s*p) + float64(float64(exponent)*math.Ln2)
}

// Logs replaces each x, which is positive and normal, by Log(x).
func Logs(x []float64) {
	n := vectorPart(len(x), 4)
	if n > 0 {
		logsAVX2(&x[0], n)
	}
	for i := n; i < len(x); i++ {
		x[i] = Log(x[i])
	}
}

// Exp64 returns eˣ, with x clamped to ±700. Unlike math.Exp it gives the same bits on every machine.
func Exp64(x float64) float64 {
	const ln2High = 0x1.62e42fp-1
	x = max(-700, min(x, 700))
	n := math.RoundToEven(x * math.Log2E)
	x = x - float64(n*ln2High) - float64(n*(math.Ln2-ln2High))
	p := 0.0
	for _, c := range [...]float64{
		1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040,
		1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1, 1,
	} {
		p = float64(p*x) + c
	}
	return p * math.Float64frombits(uint64(int64(n)+1023)<<52)
}

package kernel

import "math"

// Logistic gives the loss ln(1 + exp(−y·z)) of scores z for labels y = ±1, and its first and
// second derivatives r and h.
func Logistic(loss, r, h, z, y []float32) {
	loss, r, h, y = loss[:len(z)], r[:len(z)], h[:len(z)], y[:len(z)]
	n := vectorPart(len(z), 8)
	if n > 0 {
		logisticAVX2(&loss[0], &r[0], &h[0], &z[0], &y[0], n)
	}
	for i := n; i < len(z); i++ {
		loss[i], r[i], h[i] = logisticGo(z[i], y[i])
	}
}

func logisticGo(z, y float32) (loss, r, h float32) {
	wrong := float32(z * -y)
	e := expGo(math.Float32frombits(math.Float32bits(wrong) | 1<<31))
	large := 1 / (1 + e)
	small := float32(e * large)
	// ln(1 + e) = 2·artanh(s), whose series is short for s ≤ 1/3.
	s := e / (2 + e)
	loss = float32(s * polynomial(s*s, &[...]float32{2.0 / 15, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2}))
	if math.Float32bits(wrong)>>31 != 0 {
		return loss, small * -y, small * large
	}
	return loss + wrong, large * -y, small * large
}

// Huber turns the scores in r into the first derivatives of Huber's loss for labels y, and gives that loss.
// The curvature h is that of the parabola which touches the loss from above.
func Huber(loss, r, h, y []float32, delta float32) {
	loss, h, y = loss[:len(r)], h[:len(r)], y[:len(r)]
	n := vectorPart(len(r), 8)
	if n > 0 {
		huberAVX2(&loss[0], &r[0], &h[0], &y[0], &delta, n)
	}
	for i := n; i < len(r); i++ {
		loss[i], r[i], h[i] = huberGo(r[i]-y[i], delta)
	}
}

func huberGo(d, delta float32) (loss, r, h float32) {
	size := abs32(d)
	if size <= delta {
		return d * d / 2, d, 1
	}
	return delta * (size - delta/2), float32(math.Copysign(float64(delta), float64(d))), delta / size
}

func abs32(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// SoftmaxCurvature sets h to 2p(1 − p), given a class's first derivatives p or p − 1. It stays above 0 where p is 1.
func SoftmaxCurvature(h, r []float32) {
	n, h := vectorPart(len(r), 8), h[:len(r)]
	if n > 0 {
		softmaxCurvatureAVX2(&h[0], &r[0], n)
	}
	for i := n; i < len(r); i++ {
		p := abs32(r[i])
		h[i] = 2 * p * max(1-p, 1e-6)
	}
}

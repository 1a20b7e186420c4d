package kernel

import "math"

// Ratios turns counts into the weights of naive Bayes. With x a lane's count and t its total, the weight is about
// ln((Inside·x + Total·t + Smoothing) / (Outside·max(t − x, 0) + Smoothing)), to four decimals.
// The assembly knows this layout.
type Ratios struct {
	Inside, Total, Outside, Smoothing Lanes
	TotalAt                           [LaneCount]uint32 // the lane of the totals that has t; below 8
}

// Logs replaces each count by its weight. Every ratio must be positive and finite.
func (r *Ratios) Logs(counts, totals []Lanes) {
	n, totals := vectorPart(len(counts), 1), totals[:len(counts)]
	if n > 0 {
		logRatiosAVX2(&r.Inside[0], &counts[0][0], &totals[0][0], n)
	}
	for j := n; j < len(counts); j++ {
		for k, x := range &counts[j] {
			total := totals[j][r.TotalAt[k]]
			above := float32(r.Inside[k]*x) + float32(r.Total[k]*total) + r.Smoothing[k]
			below := float32(r.Outside[k]*max(total-x, 0)) + r.Smoothing[k]
			if counts[j][k] = 0; above != below {
				counts[j][k] = roughLog(above / below)
			}
		}
	}
}

func roughLog(x float32) float32 {
	const fraction, one = 1<<23 - 1, 127 << 23
	word := math.Float32bits(x)
	m, exponent := math.Float32frombits(word&fraction|one), float32(int32(word>>23)-127)
	s := (m - 1) / (m + 1)
	square := s * s
	series := 2 + float32(square*(2.0/3+float32(square*(2.0/5+float32(square*(2.0/7))))))
	return float32(s*series) + float32(exponent*math.Ln2)
}

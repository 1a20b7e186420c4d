package metric

import (
	"math"

	"github.com/covey-ml/covey/internal/kernel"
)

// inverseFactorials runs from 1/13! to 1/0!.
var inverseFactorials = [...]float64{
	1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320,
	1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1, 1,
}

// expOfNegative returns eˣ for x ≤ 0, as 2ⁿ times the Taylor series of what is left.
func expOfNegative(x float64) float64 {
	if x < -750 {
		return 0
	}
	const ln2Upper = 0x1.62e42p-1 // short enough for exact multiples
	n := math.Floor(float64(x*math.Log2E) + 0.5)
	rest := x - float64(n*ln2Upper) - float64(n*(math.Ln2-ln2Upper))
	sum := 0.0
	for _, c := range &inverseFactorials {
		sum = float64(sum*rest) + c
	}
	return math.Ldexp(sum, int(n))
}

// log1p returns ln(1 + x) for x in [0, 1]. The quotient undoes the rounding of 1 + x.
func log1p(x float64) float64 {
	rounded := 1 + x
	if rounded == 1 {
		return x
	}
	return float64(kernel.Log(rounded) * (x / (rounded - 1)))
}

// poissonDeviance is NaN for a count that the mean cannot give.
func poissonDeviance(count, mean float64) float64 {
	ratio := count / mean
	switch {
	case count == 0 && mean >= 0:
		return 2 * mean
	case count > 0 && ratio > 0 && ratio <= math.MaxFloat64:
		return 2 * max(float64(count*kernel.Log(ratio))-(count-mean), 0)
	}
	return math.NaN()
}

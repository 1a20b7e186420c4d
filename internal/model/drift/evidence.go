package drift

import "math"

// A difference is material from these sizes on.
const (
	materialEffect     = 0.25 // Cohen's h: from 50% to 62%, or from 5% to 12%
	materialShare      = 0.03 // which must hold too
	materialDeviations = 0.35 // of a mean, in the standard deviations of training
	materialScoreOdds  = 1.25 // which must hold too for a probability
	materialLabelOdds  = 1.5
)

// share is the mean of a number from 0 to 1 over some independent rows.
type share struct{ mean, rows float64 }

func shareOf(count, rows float64) share { return share{count / math.Max(rows, 1), rows} }

// evidence returns half the G statistic of two shares. If they have the same expectation, the chance that it is
// over T is about exp(−T) at most, however few the rows.
func evidence(a, b share) float64 {
	if a.rows <= 0 || b.rows <= 0 {
		return 0
	}
	pooled := (a.mean*a.rows + b.mean*b.rows) / (a.rows + b.rows)
	return a.rows*divergence(a.mean, pooled) + b.rows*divergence(b.mean, pooled)
}

// divergence is Kullback and Leibler's between two coins.
func divergence(p, q float64) (sum float64) {
	if p > 0 && q > 0 {
		sum += p * math.Log(p/q)
	}
	if p < 1 && q < 1 {
		sum += (1 - p) * math.Log((1-p)/(1-q))
	}
	return sum
}

// evidenceNeeded returns the evidence that any of so many tests reaches by chance once in 10,000 first looks. Later
// looks need more, so that a million of them together are wrong about as often as fourteen first ones.
func evidenceNeeded(tests int, look int64) float64 {
	const falseAlarms = 1e-4
	return math.Log(2 * float64(max(tests, 1)) * float64(max(look, 1)) / falseAlarms)
}

// effect returns the size of Cohen's h.
func effect(p, q float64) float64 {
	angle := func(x float64) float64 { return 2 * math.Asin(math.Sqrt(max(0, min(x, 1)))) }
	return math.Abs(angle(p) - angle(q))
}

// oddsRatio returns the larger odds over the smaller.
func oddsRatio(p, q float64) float64 {
	if p == q {
		return 1
	}
	return max(p, q) * (1 - min(p, q)) / (min(p, q) * (1 - max(p, q)))
}

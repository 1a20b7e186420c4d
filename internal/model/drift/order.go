package drift

import "github.com/covey-ml/covey/internal/feature"

// runLength returns how many neighbouring rows of a table say as much as one, or 0 if they are independent. It is
// given the states and numbers of a sample's rows. Such runs come from sessions, queries and hours of the day.
// A table whose states never return may only be sorted, so its runs count as short ones.
func runLength(states []int, numbers []int64, total int64) float64 {
	const sortedRun, enoughEvidence = 30, 3
	counts := map[int]int{}
	var pairs, changesInPairs, changes float64
	for i, state := range states {
		if counts[state]++; i == 0 {
			continue
		}
		changed := 0.0
		if state != states[i-1] {
			changed = 1
		}
		if changes += changed; numbers[i] == numbers[i-1]+1 {
			pairs, changesInPairs = pairs+1, changesInPairs+changed
		}
	}
	same := 0
	for _, count := range counts {
		same += count * count
	}
	byChance := 1 - float64(same)/float64(len(states)*len(states))
	rate := changesInPairs / max(pairs, 1)
	if rate > 0.75*byChance || pairs*divergence(rate, byChance) < enoughEvidence {
		return 0
	}
	// This is the variance of a mean over a Markov chain, against that over independent rows.
	run := 2*byChance/max(rate, changes/float64(total)) - 1
	if changes < float64(len(counts)) {
		run = min(run, sortedRun)
	}
	return feature.Rounded(run, 2)
}

// isMonotone reports whether numbers all but only rise or only fall, over distances that hide any jitter.
func isMonotone(h *Histogram, numbers []float64) bool {
	const enough, against = 8, 50
	rises, falls, lag := 0, 0, max(len(numbers)/16, 1)
	for i := lag; i < len(numbers); i++ {
		switch step := h.bin(numbers[i]) - h.bin(numbers[i-lag]); {
		case step > 0:
			rises++
		case step < 0:
			falls++
		}
	}
	// Rows of a rare value that are all at the start or the end make no trend.
	return max(rises, falls) >= max(min(len(h.Edges)-2, enough), lag, 4) && against*min(rises, falls) <= max(rises, falls)
}

// isUnixTime reports whether numbers are like seconds or finer units since 1970, between 1998 and 2065.
func isUnixTime(h *Histogram) bool {
	for unit := 1.0; unit <= 1e9; unit *= 1000 {
		if h.Edges[0] >= 0.9e9*unit && h.Edges[len(h.Edges)-1] <= 3e9*unit {
			return true
		}
	}
	return false
}

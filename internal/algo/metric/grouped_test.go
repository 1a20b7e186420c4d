package metric

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// eachOrder visits every order of some rows.
func eachOrder(rows []Candidate, from int, visit func()) {
	if from == len(rows) {
		visit()
	}
	for i := from; i < len(rows); i++ {
		if rows[i].Score == rows[from].Score { // the others are sorted already
			rows[from], rows[i] = rows[i], rows[from]
			eachOrder(rows, from+1, visit)
			rows[from], rows[i] = rows[i], rows[from]
		}
	}
}

func plainGain(rows []Candidate) (sum float64) {
	for i, row := range rows[:min(len(rows), Cutoff)] {
		sum += max(row.Relevance, 0) / math.Log2(float64(i+2))
	}
	return sum
}

// bruteRank returns NDCG, the hit rate, MRR and the AUC of one group, or NaN for those that it does not define.
func bruteRank(rows []Candidate) (metrics [4]float64) {
	slices.SortFunc(rows, func(a, b Candidate) int { return cmp.Compare(b.Relevance, a.Relevance) })
	ideal, orders := plainGain(rows), 0.0
	slices.SortFunc(rows, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
	eachOrder(rows, 0, func() {
		first := slices.IndexFunc(rows, func(row Candidate) bool { return row.Relevance > 0 })
		if first < 0 {
			return
		}
		orders++
		metrics[0] += plainGain(rows) / ideal
		metrics[2] += 1 / float64(first+1)
		if first < Cutoff {
			metrics[1]++
		}
	})
	var right, pairs float64
	for _, a := range rows {
		for _, b := range rows {
			if a.Relevance > b.Relevance {
				pairs++
				right += float64(1+cmp.Compare(a.Score, b.Score)) / 2
			}
		}
	}
	return [4]float64{metrics[0] / orders, metrics[1] / orders, metrics[2] / orders, right / pairs}
}

func TestRankMatchesBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		var groups [][]Candidate
		var sums, counts [4]float64
		for range 1 + random.IntN(6) {
			rows := make([]Candidate, 1+random.IntN(18))
			for i := range rows {
				rows[i].Score = float64(random.IntN(12))
				if random.IntN(6) == 0 {
					rows[i].Relevance = float64(random.IntN(5) - 1)
				}
			}
			groups = append(groups, slices.Clone(rows))
			for i, x := range bruteRank(rows) {
				if !math.IsNaN(x) {
					sums[i] += x
					counts[i]++
				}
			}
		}
		r := Rank(groups)
		for i, got := range []*float64{r.NDCG, r.HitRate, r.MRR, r.GroupAUC} {
			if (got == nil) != (counts[i] == 0) || got != nil && math.Abs(*got-sums[i]/counts[i]) > 1e-12 {
				t.Fatalf("metric %d of %v is %v, want %g", i, groups, got, sums[i]/counts[i])
			}
		}
	}
}

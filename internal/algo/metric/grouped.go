package metric

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// Cutoff is how many of a group's best rows NDCG and the hit rate look at.
const Cutoff = 10

// Candidate is a row that is ranked against the others of its group.
type Candidate struct {
	Score     float64
	Relevance float64 // above 0 if the row is relevant
}

// Ranking is how well scores order the rows within groups. Each metric is a plain mean over the groups that
// define it, and rows of equal score count as the mean over all their orders.
type Ranking struct {
	Groups int64 `json:"groups,omitempty"`
	// RelevantGroups have a relevant row, and so define the first three metrics.
	RelevantGroups int64    `json:"relevant_groups,omitempty"`
	NDCG           *float64 `json:"ndcg_at_10,omitempty"` // with the relevance as the gain
	HitRate        *float64 `json:"hit_rate_at_10,omitempty"`
	MRR            *float64 `json:"mrr,omitempty"`
	// GroupAUC is the share of a group's pairs of unequal relevance that are in the right order.
	GroupAUC *float64 `json:"group_auc,omitempty"`
}

// Rank measures groups, whose rows it sorts.
func Rank(groups [][]Candidate) Ranking {
	r := Ranking{Groups: int64(len(groups))}
	var ndcg, hits, reciprocals, auc Sum
	var ordered int64
	var levels []float64
	for _, rows := range groups {
		slices.SortFunc(rows, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
		levels = levels[:0]
		for _, row := range rows {
			levels = append(levels, row.Relevance)
		}
		slices.Sort(levels)
		if len(levels) > 0 && levels[len(levels)-1] > 0 {
			r.RelevantGroups++
			ndcg.Add(normalizedGain(rows, levels))
			hit, reciprocal := firstRelevant(rows)
			hits.Add(hit)
			reciprocals.Add(reciprocal)
		}
		if levels = slices.Compact(levels); len(levels) > 1 {
			ordered++
			auc.Add(concordance(rows, levels))
		}
	}
	mean := func(s *Sum, count int64) *float64 {
		if count == 0 {
			return nil
		}
		return new(s.Value() / float64(count))
	}
	r.NDCG, r.HitRate = mean(&ndcg, r.RelevantGroups), mean(&hits, r.RelevantGroups)
	r.MRR, r.GroupAUC = mean(&reciprocals, r.RelevantGroups), mean(&auc, ordered)
	return r
}

// ties yields the runs of sorted rows that have one score, each with the number of rows before it.
func ties(rows []Candidate) iter.Seq2[int, []Candidate] {
	return func(yield func(int, []Candidate) bool) {
		for from, to := 0, 0; from < len(rows); from = to {
			for to++; to < len(rows) && rows[to].Score == rows[from].Score; {
				to++
			}
			if !yield(from, rows[from:to]) {
				return
			}
		}
	}
}

// normalizedGain returns NDCG, given the relevances in rising order.
func normalizedGain(rows []Candidate, relevances []float64) float64 {
	highest := relevances[len(relevances)-1]
	gain := func(relevance float64) float64 { return max(relevance, 0) / highest }
	var got, ideal float64
	for before, tied := range ties(rows) {
		if before >= Cutoff {
			break
		}
		mean := 0.0
		for _, row := range tied {
			mean += gain(row.Relevance) / float64(len(tied))
		}
		for place := before; place < min(before+len(tied), Cutoff); place++ {
			discount := math.Log2(float64(place + 2))
			got += mean / discount
			ideal += gain(relevances[len(relevances)-1-place]) / discount
		}
	}
	return got / ideal
}

// firstRelevant returns the chance that the first relevant row is within the cutoff, and its mean reciprocal rank.
func firstRelevant(rows []Candidate) (hit, reciprocal float64) {
	for before, tied := range ties(rows) {
		relevant := 0
		for _, row := range tied {
			if row.Relevance > 0 {
				relevant++
			}
		}
		if relevant == 0 {
			continue
		}
		none := 1.0 // the chance that no earlier one of the tied rows is relevant
		for i := range len(tied) - relevant + 1 {
			first := none * float64(relevant) / float64(len(tied)-i)
			none -= first
			reciprocal += first / float64(before+i+1)
			if before+i < Cutoff {
				hit = 1 - none
			}
		}
		break
	}
	return hit, reciprocal
}

// concordance returns the AUC, given the distinct relevances in rising order.
func concordance(rows []Candidate, levels []float64) float64 {
	seen := make(fenwick, len(levels)+1) // by level, the rows with higher scores
	var right, wrong, unequal float64
	for before, tied := range ties(rows) {
		for _, row := range tied {
			level, _ := slices.BinarySearch(levels, row.Relevance)
			right += float64(before - seen.below(level+1))
			wrong += float64(seen.below(level))
		}
		for i, row := range tied {
			level, _ := slices.BinarySearch(levels, row.Relevance)
			unequal += float64(before + i - seen.below(level+1) + seen.below(level))
			seen.add(level)
		}
	}
	return 0.5 + (right-wrong)/unequal/2
}

// fenwick counts numbers from 0 to two under its length.
type fenwick []int

func (f fenwick) add(x int) {
	for x++; x < len(f); x += x & -x {
		f[x]++
	}
}

func (f fenwick) below(x int) (count int) {
	for ; x > 0; x &= x - 1 {
		count += f[x]
	}
	return count
}

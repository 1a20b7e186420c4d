package neural

import (
	"math"

	"github.com/covey-ml/covey/internal/algo/nn"
)

// choosePenalty returns that of a factorisation machine, or nil. Against the sum of all rows' losses, the factors of
// a value that n rows have are penalised by
//
//	½ · strength · (flat + byCount · n ÷ typical) · ‖v‖²
//
// where typical is the count of a typical row's value in the same term. The first part is a prior, which holds rare
// values near zero. The second is the weighted trace norm of Salakhutdinov and Srebro (2010), without which frequent
// values would fit the noise of the rare ones that they meet.
func (t *Training) choosePenalty() *nn.Penalty {
	const flat, byCount, linearForEachField, shared = 1.25, 3.75, 0.5, 1
	counts, machine := t.Data.counts, t.Net.Network.Machine
	if counts == nil {
		return nil
	}
	// The more terms a score has, the smaller each is expected to be. Weights of pairs start small, and do part of that.
	breadth, unit := t.Net.breadth(), t.penaltyUnit()
	strength := breadth - 1
	if machine.Pairs {
		strength /= math.Sqrt(float64(len(machine.Fields) - 1))
	}
	p := &nn.Penalty{
		Factors: make([]float32, len(counts)), Linear: make([]float32, len(counts)),
		Shared: float32(shared / float64(t.Data.Total.Rows)),
	}
	for _, term := range t.Net.Model.Pipeline.Terms {
		end := term.First + term.Keys.Len()
		typical := typicalCount(counts[term.First:end])
		for j := term.First; j < end; j++ {
			n := max(float64(counts[j]), 1)
			p.Factors[j] = float32(unit * strength * (flat + byCount*n/typical) / n)
			p.Linear[j] = float32(unit * linearForEachField * breadth / n)
		}
	}
	return p
}

// penaltyUnit allows for the loss, and for the rows that the counts leave out.
func (t *Training) penaltyUnit() float64 {
	unit, rows := 1.0, float64(t.Data.Total.Rows)
	if !t.Net.Loss().Kind.Bounded() { // such a loss curves more than the logistic one
		unit = 3
	}
	if t.gossips() { // a node has counted only its own
		unit *= float64(t.Data.Train.Count) / rows
	}
	if t.Net.prior != nil {
		unit *= rows / (rows + float64(t.Net.Model.Training.Rows))
	}
	return unit
}

// typicalCount returns the geometric mean, over all occurrences, of their value's count.
func typicalCount(counts []int64) float64 {
	var logs, total float64
	for _, count := range counts {
		logs += float64(count) * math.Log(max(float64(count), 1))
		total += float64(count)
	}
	return math.Exp(logs / max(total, 1))
}

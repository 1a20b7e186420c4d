package model

import (
	"encoding/binary"
	"iter"
	"sort"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/feature"
)

// Sparsity says where the weights of a linear model belong that keeps only those which are not zero.
//
// In a file it follows the weights, as two compressed lists of varints: each feature's number of weights, and
// each weight's distance from the output after the feature's last one.
type Sparsity struct {
	Starts  []int    // of each feature among the weights, and then their number
	Outputs []uint16 // by weight, rising within a feature
}

// Of yields the outputs that have a weight for a feature, with those weights, of which some may be zero.
func (l *Linear) Of(feature int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		from, to := feature*len(l.Intercepts), (feature+1)*len(l.Intercepts)
		if l.Sparse != nil {
			from, to = l.Sparse.Starts[feature], l.Sparse.Starts[feature+1]
		}
		for i := from; i < to; i++ {
			if !yield(l.output(i), l.Weights[i]) {
				return
			}
		}
	}
}

// output returns that of the i-th weight.
func (l *Linear) output(i int) int {
	if l.Sparse != nil {
		return int(l.Sparse.Outputs[i])
	}
	return i % len(l.Intercepts)
}

// feature returns that of the i-th weight.
func (l *Linear) feature(i int) int {
	if l.Sparse != nil {
		return sort.SearchInts(l.Sparse.Starts, i+1) - 1
	}
	return i / len(l.Intercepts)
}

// At returns a feature's weight for an output.
func (l *Linear) At(feature, output int) float64 {
	if l.Sparse == nil {
		return l.Weights[feature*len(l.Intercepts)+output]
	}
	for k, weight := range l.Of(feature) {
		if k == output {
			return weight
		}
	}
	return 0
}

// Dense returns all weights, by feature and then output.
func (l *Linear) Dense() []float64 {
	if l.Sparse == nil {
		return l.Weights
	}
	dense := make([]float64, (len(l.Sparse.Starts)-1)*len(l.Intercepts))
	for i, weight := range l.Weights {
		dense[l.feature(i)*len(l.Intercepts)+l.output(i)] = weight
	}
	return dense
}

// add adds the entries to a row's scores.
func (s *Sparsity) add(scores, weights []float64, entries []feature.Entry) {
	for _, e := range entries {
		from, to := s.Starts[e.Feature], s.Starts[e.Feature+1]
		own := weights[from:to]
		for i, output := range s.Outputs[from:to] {
			scores[output] += float64(own[i] * e.Value)
		}
	}
}

func (s *Sparsity) encode(e *container.Encoder) {
	var counts, gaps []byte
	for j, end := range s.Starts[1:] {
		counts = binary.AppendUvarint(counts, uint64(end-s.Starts[j]))
		next := uint16(0)
		for _, output := range s.Outputs[s.Starts[j]:end] {
			gaps, next = binary.AppendUvarint(gaps, uint64(output-next)), output+1
		}
	}
	e.Packed(counts)
	e.Packed(gaps)
}

// decode reports whether what it reads fits so many features, outputs and weights.
func (s *Sparsity) decode(d *container.Decoder, features, outputs, weights int) bool {
	counts := container.NewDecoder(d.Packed(binary.MaxVarintLen16 * features))
	gaps := container.NewDecoder(d.Packed(binary.MaxVarintLen16 * weights))
	s.Starts, s.Outputs = make([]int, 1, features+1), make([]uint16, 0, weights)
	for range features {
		next := 0
		for range counts.Int(weights - len(s.Outputs)) {
			next += gaps.Int(outputs) + 1
			s.Outputs = append(s.Outputs, uint16(next-1))
		}
		if next > outputs {
			return false
		}
		s.Starts = append(s.Starts, len(s.Outputs))
	}
	return len(s.Outputs) == weights && counts.Require(counts.Len() == 0) && gaps.Require(gaps.Len() == 0)
}

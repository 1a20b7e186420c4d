// Package onevsrest fits, for each class, a linear model that tells it from the others: a support vector machine
// or naive Bayes. The weights of several such fits lie side by side in vector lanes, and one pass over the rows
// serves them all. A lane may differ from the next in its class, its cost or the rows that it is trained on.
package onevsrest

import (
	"context"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// Examples is what is known of the rows beside their features.
type Examples struct {
	Classes int
	Labels  [][]uint16 // by label, its classes
	LabelOf []uint32   // by row
	Weights []float32  // by row, about 1 on average
	Splits  []uint8    // by row, a bit for each split that trains on it
}

// Method is how a lane is fitted.
type Method int

// Fit.SVM takes the first, and Fit.Bayes the others.
const (
	SVM Method = iota
	// Complement gives a feature the log of how much rarer it is outside the class than overall (Rennie et al. 2003).
	Complement
	// Multinomial gives it the log of how often it is in the class.
	Multinomial
)

// Lane is one fit.
type Lane struct {
	Class, Split int
	Method       Method
}

// Fit holds the weights of up to kernel.LaneCount lanes. It belongs to one goroutine, and can be used again.
type Fit struct {
	Weights    []kernel.Lanes // by feature
	Intercepts kernel.Lanes

	lanes   []Lane
	ofClass []uint16 // by class, a bit for each of its lanes
	buffer  []byte

	multipliers []kernel.Lanes // by row
	states      []rowState
}

// Memory returns the bytes that a Fit takes for a matrix.
func Memory(features, rows int) int64 {
	const lanes, state = 4 * kernel.LaneCount, 8
	return lanes*int64(features) + (lanes+state)*int64(rows)
}

// zeros returns so many zeros, in old's place if they fit.
func zeros[T any](old []T, n int) []T {
	if cap(old) < n {
		return kernel.MakeTable[T](n)
	}
	clear(old[:n])
	return old[:n]
}

func (f *Fit) start(m *matrix.Chunked, e *Examples, lanes []Lane) {
	f.Weights, f.Intercepts, f.lanes = zeros(f.Weights, m.Features), kernel.Lanes{}, lanes
	f.ofClass = zeros(f.ofClass, e.Classes)
	for k, l := range lanes {
		f.ofClass[l.Class] |= 1 << k
	}
}

// positives returns a bit for each lane whose class a row has.
func (f *Fit) positives(e *Examples, row int) (lanes uint16) {
	for _, class := range e.Labels[e.LabelOf[row]] {
		lanes |= f.ofClass[class]
	}
	return lanes
}

// Score sets the lanes' scores for a row.
func (f *Fit) Score(scores *kernel.Lanes, ids []uint32, values []float32) {
	scores.Combine(&f.Intercepts, f.Weights, ids, values)
}

// EachRow visits the rows of a matrix in order. The buffer is for chunks on disk.
func EachRow(ctx context.Context, m *matrix.Chunked, buffer *[]byte,
	visit func(row int, ids []uint32, values []float32)) error {
	for chunk := range m.Chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows, err := m.Read(chunk, buffer)
		if err != nil {
			return err
		}
		for i := range rows.Ends {
			ids, values := rows.Row(i)
			visit(m.Firsts[chunk]+i, ids, values)
		}
	}
	return nil
}

package nn

// Batch is rows of numbered features, with labels and weights if it is to be trained on.
type Batch struct {
	Features []uint32
	Values   []float32
	Ends     []int // of each row, in Features
	// Labels are as loss.Loss.Gradients takes them. Weights multiply the rows' losses, so they make
	// the gradient a mean if they sum to 1.
	Labels, Weights []float32
	// TableRows has, for parameters that hold only some of the embedding table, where each of Features lies
	// among those rows. It is empty if they hold all.
	TableRows []uint32
}

// Reset empties the batch and keeps its buffers.
func (b *Batch) Reset() {
	*b = Batch{b.Features[:0], b.Values[:0], b.Ends[:0], b.Labels[:0], b.Weights[:0], b.TableRows[:0]}
}

// Add appends a row, in which no feature repeats.
func (b *Batch) Add(features []uint32, values []float32, label, weight float32) {
	b.Features, b.Values = append(b.Features, features...), append(b.Values, values...)
	b.Labels, b.Weights = append(b.Labels, label), append(b.Weights, weight)
	b.Ends = append(b.Ends, len(b.Features))
}

// Rows returns the number of rows.
func (b *Batch) Rows() int { return len(b.Ends) }

// Row returns a row's features and their values.
func (b *Batch) Row(row int) ([]uint32, []float32) {
	start := b.start(row)
	return b.Features[start:b.Ends[row]], b.Values[start:b.Ends[row]]
}

// start returns where a row, or the one after the last, starts in Features.
func (b *Batch) start(row int) int {
	if row == 0 {
		return 0
	}
	return b.Ends[row-1]
}

func (b *Batch) tableRows() []uint32 {
	if len(b.TableRows) > 0 {
		return b.TableRows
	}
	return b.Features
}

package matrix

import (
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Table is one vector of weights, laid out by code and by block for scoring rows.
type Table struct {
	intercept float32
	parts     [][]float32 // one-hot groups, blocks and dense blocks
}

// Parts returns the number of one-hot groups, blocks and dense blocks.
func (m *Matrix) Parts() int { return len(m.OneHot) + len(m.Sparse) + len(m.Dense) }

// Prepare readies a table for Tabulate.
func (m *Matrix) Prepare(t *Table, weights []float64) {
	t.intercept = float32(weights[0])
	t.parts = slices.Grow(t.parts[:0], m.Parts())[:m.Parts()]
}

// Tabulate fills one part of a table. Different parts may be filled at once.
func (m *Matrix) Tabulate(t *Table, weights []float64, part int) {
	if i := part - len(m.OneHot); i >= 0 {
		if i < len(m.Sparse) {
			weights = weights[m.Sparse[i].First:][:m.Sparse[i].Count]
		} else {
			block := m.Dense[i-len(m.Sparse)]
			weights = weights[block.First:][:block.Count]
		}
		scores := slices.Grow(t.parts[part][:0], len(weights))[:len(weights)]
		for id, w := range weights {
			scores[id] = float32(w)
		}
		t.parts[part] = scores
		return
	}
	f := m.OneHot[part]
	scores := t.parts[part]
	if len(scores) != f.Codes {
		scores = kernel.MakeLarge[float32](f.Codes)
	}
	if t.parts[part], scores[0] = scores, 0; f.Plain() {
		for j, w := range weights[f.Layers[0].First:][:f.Codes-1] {
			scores[j+1] = float32(w)
		}
		return
	}
	for code := range scores {
		score := 0.0
		for l := range f.Layers {
			if j, value := f.Layers[l].At(code); j >= 0 {
				score += float64(weights[f.Layers[l].First+j] * value)
			}
		}
		scores[code] = float32(score)
	}
}

// Score sets scores[k] to a group's scores under tables[k]. It reads the group once for as many
// tables as keep their scores in cache.
func (m *Matrix) Score(group int, tables []*Table, scores [][]float32, buffer *[]byte) error {
	const cachedScores = 1 << 17
	for k, n := 0, max(1, cachedScores/m.Rows[group]); k < len(tables); k += n {
		if err := m.score(group, tables[k:min(k+n, len(tables))], scores[k:], buffer); err != nil {
			return err
		}
	}
	return nil
}

// allZero spares the passes of a cold start and of excluded columns. It gives up on a long table,
// which would cost more to check than to use.
func allZero(table []float32) bool {
	const longest = 1 << 15
	return len(table) <= longest && kernel.MaxAbs(table[:min(len(table), 64)]) == 0 && kernel.MaxAbs(table) == 0
}

func (m *Matrix) score(group int, tables []*Table, scores [][]float32, buffer *[]byte) error {
	for k, t := range tables {
		kernel.Fill(scores[k], t.intercept)
	}
	for part, f := range m.OneHot {
		codes, err := f.Read(group, buffer)
		if err != nil {
			return err
		}
		for k, t := range tables {
			if !allZero(t.parts[part]) {
				kernel.Gather(scores[k], t.parts[part], codes)
			}
		}
	}
	for i, b := range m.Sparse {
		entries, err := b.Read(group, buffer)
		if err != nil {
			return err
		}
		for k, t := range tables {
			entries.Gather(scores[k], t.parts[len(m.OneHot)+i])
		}
	}
	for i, block := range m.Dense {
		values, err := block.Read(group, buffer)
		if err != nil {
			return err
		}
		for k, t := range tables {
			values.Gather(scores[k], t.parts[len(m.OneHot)+len(m.Sparse)+i])
		}
	}
	return nil
}

package feature

import (
	"encoding/binary"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// BlockRows is the most rows that EncodeBlock takes. Their text stays in the cache while each
// column is read from it.
const BlockRows = 1024

// block is the scratch of EncodeBlock.
type block struct {
	features, steps [BlockRows]int32
	numbers, values [BlockRows]float64
	words           [BlockRows]uint64
	odd             []int // the rows whose cells are no words
}

// Tabular reports whether EncodeBlock can be used.
func (e *Encoder) Tabular() bool { return e.tabular }

// EncodeBlock encodes rows a column at a time. Each column of the pipeline has a cell for every row,
// and the rows are those from one index to another. For each term with keys, in order, visit gets
// the feature of each row, which is negative for none, and their values, or nil if all are 1.
// If a cell is bad, EncodeBlock returns false.
func (e *Encoder) EncodeBlock(text []byte, columns []*table.Column, from, to int,
	visit func(features []int32, values []float64)) bool {
	if e.block == nil {
		e.block = new(block)
	}
	b := e.block
	features := b.features[:to-from]
	for i := range e.lanes {
		l := &e.lanes[i]
		cells := columns[l.index].Cells[from:to]
		var typed kernel.Values[float64]
		if columns[l.index].Typed() {
			typed = columns[l.index].Values[from:to]
		}
		if l.kind == categoryLane {
			if len(l.terms) > 0 {
				e.findCategories(l, features, text, cells, typed)
				visit(features, nil)
			}
			continue
		}
		if !l.readNumbers(b.numbers[:], b.steps[:], text, cells, typed) {
			return false
		}
		for j := range l.terms {
			l.featuresOfSteps(features, b.steps[:len(cells)], j)
			var values []float64
			if l.lines != nil && l.lines[j] != nil {
				values = b.values[:len(cells)]
				for row := range values {
					values[row] = l.lines[j].Scaled(b.numbers[row])
				}
			}
			visit(features, values)
		}
	}
	return true
}

// wordAt is dict.AsWord for a cell in text that has table.Padding. It reports whether the word
// stands for the cell, as 0 does for an empty one.
func wordAt(text []byte, cell table.Span) (uint64, bool) {
	shift := 8 * uint64(cell.End-cell.Start)
	mask := uint64(1)<<shift - 1
	word := binary.LittleEndian.Uint64(text[cell.Start:cell.Start+8]) & mask
	return word, shift <= 64 && word >= mask>>8+mask&1 // the last byte, if any, is not zero
}

// findCategories works in short loops, so that many loads from the table are under way at once.
func (e *Encoder) findCategories(l *lane, features []int32, text []byte, cells []table.Span,
	typed kernel.Values[float64]) {
	keys, features, words, odd := *l.keys, features[:len(cells)], e.block.words[:len(cells)], e.block.odd[:0]
	for row, cell := range cells {
		size := int(cell.End - cell.Start)
		word, ok := wordAt(text, cell)
		if words[row] = word; !ok || !isOwnKey(word) || l.byValue && !isOwnNumeral(word, size) {
			odd = append(odd, row)
		}
	}
	for row, word := range words {
		features[row] = keys.Peek(word)
	}
	lookUp := func(row int) {
		features[row] = l.lookUp(text[cells[row].Start:cells[row].End], typed.At(row), &e.key)
		words[row] = 0
	}
	for _, row := range odd {
		lookUp(row)
	}
	for row := range features {
		if features[row] == dict.Crowded {
			features[row] = keys.Probe(words[row])
		}
		if l.mayRespell(words[row]) && words[row] != 0 && features[row] < 0 {
			lookUp(row)
		}
	}
	e.block.odd = odd
}

// readNumbers gives each cell's number and step, and reports whether all are good.
func (l *lane) readNumbers(numbers []float64, steps []int32, text []byte, cells []table.Span,
	typed kernel.Values[float64]) bool {
	numbers, steps, counts := numbers[:len(cells)], steps[:len(cells)], l.steps.counts
	for row, cell := range cells {
		size := int(cell.End - cell.Start)
		if digits, ok := digitsOf(binary.LittleEndian.Uint64(text[cell.Start:cell.Start+8]), size); ok && size <= 8 {
			// Neighbouring digits join into pairs, those into fours, and those into the number.
			digits = (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
			digits = (digits*100 + digits>>16) & 0x0000ffff0000ffff
			n, filled := uint32(digits*10000+digits>>32), int32(uint64(-size)>>63)
			if numbers[row] = float64(n); uint(n) < uint(len(counts)) {
				steps[row] = int32(counts[n]) & -filled
			} else {
				numbers[row] = l.column.Round(float64(n))
				steps[row] = int32(l.steps.find(numbers[row])) & -filled
			}
			continue
		}
		v := Value{Number: typed.At(row)}
		filled, err := l.column.Parse(text[cell.Start:cell.End], &v)
		if err != nil {
			return false
		}
		if steps[row] = 0; filled {
			numbers[row], steps[row] = v.Number, int32(l.steps.find(v.Number))
		}
	}
	return true
}

// featuresOfSteps gives the steps' features under one of the lane's terms.
func (l *lane) featuresOfSteps(features, steps []int32, term int) {
	all, width, features := l.steps.features[term:], len(l.terms), features[:len(steps)]
	for row, step := range steps {
		features[row] = all[int(step)*width]
	}
}

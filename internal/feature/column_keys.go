package feature

import (
	"bytes"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
)

// CategoryKeys replaces cells of a categorical column of the pipeline by their keys, which are empty for missing
// ones. The cells lie in b, which gets the keys that differ from their cells and keeps its padding.
func (r *Pipeline) CategoryKeys(column int, b *table.Batch, cells []table.Span, values kernel.Values[float64]) {
	r.index() // which matches spellings
	c := r.Columns[column]
	l, respelled := lane{loose: true, cased: c.Boolean}, c.Boolean
	if c.spellings != nil {
		keys := &c.spellings().keys
		l.cased, respelled = c.Boolean || keys.HasCapitals(), c.Boolean || keys.Len() > 0
	}
	var recent [64]struct{ cell, key table.Span }
	buffer := make([]byte, 0, 64)
	for i, cell := range cells {
		word, ok := wordAt(b.Text, cell)
		size := int(cell.End - cell.Start)
		if ok && (size == 0 || isOwnKey(word) && (!l.mayRespell(word) || !respelled && isOwnNumeral(word, size))) {
			continue
		}
		text, known := b.Cell(cell), &recent[kernel.Scramble(word+uint64(size))%uint64(len(recent))]
		if table.IsTyped(text) || !bytes.Equal(b.Cell(known.cell), text) {
			v := Value{Number: values.At(i)}
			var key []byte
			if present, _ := c.Parse(text, &v); present { // categories have no faults
				key = c.categoryKey(v.Text, buffer)
			}
			if known.cell, known.key = cell, cell; !bytes.Equal(key, text) {
				known.key = b.AddText(key)
				b.Pad()
			}
		}
		cells[i] = known.key
	}
}

// SparseKeys is CategoryKeys for a sparse column, whose names are their own keys once their accents are composed.
func SparseKeys(b *table.Batch, cells []table.Span) {
	for i, cell := range cells {
		if key := composed(b.Cell(cell)); !bytes.Equal(key, b.Cell(cell)) {
			cells[i] = b.AddText(key)
		}
	}
	b.Pad()
}

package feature

import (
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// bag is a row's features in a sparse lane, as they came.
type bag struct {
	entries []Entry

	present []uint64  // a bit for each key of the term; all 0 between rows
	values  []float64 // by key
}

func (b *bag) add(feature int32, value float64) {
	if feature >= 0 {
		b.entries = append(b.entries, Entry{int(feature), value})
	}
}

func (b *bag) addCells(keys *dict.Fixed, text []byte, c *table.Column, from, to int) {
	entries, n := slices.Grow(b.entries, to-from)[:len(b.entries)+to-from], len(b.entries)
	for i, span := range c.Cells[from:to] {
		var feature int32
		if word, ok := wordAt(text, span); ok && word != 0 && word&highBits == 0 {
			if feature = keys.Peek(word); feature == dict.Crowded {
				feature = keys.Probe(word)
			}
		} else if span.Start < span.End {
			feature = keys.Find(composed(text[span.Start:span.End]))
		} else {
			continue
		}
		entries[n] = Entry{int(feature), c.Values.At(from + i)}
		n += found(feature)
	}
	b.entries = entries[:n]
}

// appendSorted appends the entries in rising order, with the values of repeats added up.
func (b *bag) appendSorted(dst []Entry, t *Term) []Entry {
	rising := 1
	for rising < len(b.entries) && b.entries[rising-1].Feature < b.entries[rising].Feature {
		rising++
	}
	if rising >= len(b.entries) {
		return append(dst, b.entries...)
	}
	// A row with a fair share of the term's keys, as an image has, is sorted faster by a bitmap.
	if t.Keys.Len() > 256*len(b.entries) || !b.scatter(t) {
		start := len(dst)
		dst = append(dst, b.entries...)
		return dst[:start+mergeRepeats(dst[start:], true)]
	}
	for group, present := range b.present {
		for b.present[group] = 0; present != 0; present &= present - 1 {
			key := 64*group + bits.TrailingZeros64(present)
			dst = append(dst, Entry{t.First + key, b.values[key]})
		}
	}
	return dst
}

// scatter fills present and values, unless a feature repeats.
func (b *bag) scatter(t *Term) bool {
	if b.present == nil {
		b.present, b.values = make([]uint64, (t.Keys.Len()+63)/64), make([]float64, t.Keys.Len())
	}
	for _, e := range b.entries {
		key := uint(e.Feature - t.First)
		if b.present[key/64]>>(key%64)&1 != 0 {
			clear(b.present)
			return false
		}
		b.present[key/64] |= 1 << (key % 64)
		b.values[key] = e.Value
	}
	return true
}

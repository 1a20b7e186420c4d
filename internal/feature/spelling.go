package feature

import (
	"bytes"
	"iter"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// Tools and people write one category in several ways: News and NEWS, t and true, 007 and 7. These have
// the same folded form. A category's key is the spelling that training met most often.

// spellings gives the key for each folded form that is not a key itself.
type spellings struct {
	folded dict.Index
	keys   dict.List
}

// categoryKey returns a key that is text, or is appended to buffer, or belongs to the column.
func (c *Column) categoryKey(text, buffer []byte) []byte {
	if c.ByValue {
		return c.fold(buffer, table.WithoutUnit(text))
	}
	if c.spellings == nil {
		return text
	}
	folded, s := c.fold(buffer, text), c.spellings()
	if i := s.folded.Find(folded); i >= 0 {
		return s.keys.At(i)
	}
	return folded
}

// fold returns text, or appends its folded form to the empty buffer.
func (c *Column) fold(buffer, text []byte) []byte {
	if c.apart[string(text)] {
		return text
	}
	if c.Boolean {
		if is, known := truthOf(text); known && c.ByValue {
			return append(buffer, "01"[kernel.OneIf(is)])
		} else if known {
			return strconv.AppendBool(buffer, is)
		}
	}
	switch {
	case isNumeral(text, true):
		return appendByValue(buffer, text)
	case c.AnyCase:
		return appendLower(buffer, text)
	}
	return text
}

func appendLower(dst, text []byte) []byte {
	for _, r := range string(text) {
		if r == utf8.RuneError {
			return text
		}
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
	}
	return dst
}

// truthWords has the pairs of words for false and true.
var truthWords = [][2]string{{"false", "true"}, {"0", "1"}, {"no", "yes"}, {"f", "t"}, {"n", "y"}}

func findTruth(cell []byte) (pair, truth int) {
	for pair := 0; pair < len(truthWords) && len(cell) <= len("false"); pair++ {
		for truth, word := range truthWords[pair] {
			if len(word) == len(cell) && strings.EqualFold(word, string(cell)) {
				return pair, truth
			}
		}
	}
	return -1, 0
}

func truthOf(cell []byte) (is, known bool) {
	pair, truth := findTruth(cell)
	return truth == 1, pair >= 0
}

// newSpellings indexes keys. Of those with one folded form, the first stands for all.
func (c *Column) newSpellings(keys iter.Seq[[]byte], unique bool) *spellings {
	s := new(spellings)
	buffer := make([]byte, 0, 64)
	for key := range keys {
		folded := c.fold(buffer, key)
		if (!unique || !bytes.Equal(folded, key)) && int(s.folded.Add(folded)) == s.keys.Len() {
			s.keys.Append(key)
		}
	}
	return s
}

// matchSpellings lets every spelling find the keys that the pipeline has.
func (r *Pipeline) matchSpellings() {
	users := make([][]*Term, len(r.Columns))
	for _, t := range r.Terms {
		for _, p := range t.Parts {
			users[p.Column] = append(users[p.Column], t)
		}
	}
	for i, c := range r.Columns {
		if c.Kind != Categorical || c.Version == 0 {
			continue
		}
		c.spellings = sync.OnceValue(func() *spellings { return c.newSpellings(keysOf(i, users[i]), true) })
	}
}

// CategoryKey returns the key that scoring gives a cell of a categorical column, or nil if it is missing.
func (r *Pipeline) CategoryKey(column int, cell []byte) []byte {
	r.index() // which matches spellings
	var v Value
	if present, _ := r.Columns[column].Parse(cell, &v); !present { // categories have no faults
		return nil
	}
	return r.Columns[column].categoryKey(v.Text, nil)
}

// keysOf yields a column's parts of the keys of some terms.
func keysOf(column int, terms []*Term) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, t := range terms {
			for j := range t.Keys.Len() {
				keys := [][]byte{t.Keys.At(j)}
				if len(t.Parts) > 1 {
					keys = t.SplitKey(keys[0])
				}
				for i, key := range keys {
					if t.Parts[i].Column == column && !yield(key) {
						return
					}
				}
			}
		}
	}
}

package feature

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"unsafe"

	"github.com/covey-ml/covey/internal/dict"
	"github.com/covey-ml/covey/internal/table"
)

// scalars is the scratch of EncodeScalars.
type scalars struct {
	features []int32
	amounts  []float64 // nil if no term is Linear
	waiting  []lookup
	digits   [20]byte
}

// lookup is a category whose feature belongs at a place in scalars.features.
type lookup struct {
	keys *dict.Fixed
	word uint64
	at   int
}

func (e *Encoder) newScalars() *scalars {
	s := &scalars{features: make([]int32, e.terms), waiting: make([]lookup, len(e.lanes))}
	for i := range e.lanes {
		if e.lanes[i].lines != nil && s.amounts == nil {
			for range e.terms {
				s.amounts = append(s.amounts, 1)
			}
		}
	}
	return s
}

// EncodeScalars encodes a Go value for each column of a Tabular recipe, and tallies nothing. It returns
// the feature of each term with keys, negative for none, and their amounts, or nil if all are 1. It
// returns false if a value is bad or of a less usual type, and so must be spelled for Add.
func (e *Encoder) EncodeScalars(values []any) (features []int32, amounts []float64, ok bool) {
	if e.scalars == nil {
		e.scalars = e.newScalars()
	}
	s, at, waiting := e.scalars, 0, 0
	features = s.features
	for i := range e.lanes {
		l := &e.lanes[i]
		own, value := features[at:at+len(l.terms)], values[l.index]
		if l.kind == numberLane {
			step, x := 0, 0.0
			if n, isInt := value.(int); isInt && uint(n) < uint(len(l.steps.counts)) {
				step, x = int(l.steps.counts[n]), float64(n)
			} else if value != nil {
				if step, x, ok = l.stepOf(value); !ok {
					return nil, nil, false
				}
			}
			for j, feature := range l.steps.features[step*len(own):][:len(own)] {
				own[j] = feature
			}
			for j, line := range l.lines {
				if line != nil {
					s.amounts[at+j] = line.scaled(x)
				}
			}
		} else {
			text, _ := value.(string)
			if word := dict.AsWord(View(text)); word != 0 && isOwnKey(word) && hasNoSpace(word, len(text)) && len(own) > 0 && !l.byValue {
				s.waiting[waiting] = lookup{l.keys, word, at}
				waiting++
			} else if cell, ok := s.spell(value); !ok {
				return nil, nil, false
			} else if len(own) > 0 {
				if own[0] = -1; len(cell) > 0 {
					own[0] = l.lookUp(cell, &e.key)
				}
			}
		}
		at += len(own)
	}
	// Nothing else happens in this loop, so that many of its loads are under way at once.
	for _, w := range s.waiting[:waiting] {
		features[w.at] = w.keys.Peek(w.word)
	}
	for _, w := range s.waiting[:waiting] {
		if features[w.at] == dict.Crowded {
			features[w.at] = w.keys.Probe(w.word)
		}
	}
	return features, s.amounts, true
}

// View returns a string's own bytes, which must not be changed.
func View(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// hasNoSpace reports whether an ASCII word of so many bytes is sure to have none at either end.
func hasNoSpace(word uint64, size int) bool {
	return byte(word) > ' ' && word>>(8*uint(size-1)&63) > ' '
}

// spell returns a category as table.Flattener would.
func (s *scalars) spell(value any) ([]byte, bool) {
	switch v := value.(type) {
	case nil:
		return nil, true
	case string:
		return bytes.TrimSpace(View(v)), true
	case int:
		return strconv.AppendInt(s.digits[:0], int64(v), 10), true
	case int64:
		return strconv.AppendInt(s.digits[:0], v, 10), true
	case bool:
		return strconv.AppendBool(s.digits[:0], v), true
	}
	return nil, false
}

// stepOf reads a number. An integer converts to the float that its digits would be read as, and a
// float64 is what its shortest spelling would be read as.
func (l *lane) stepOf(value any) (step int, x float64, ok bool) {
	switch v := value.(type) {
	case int:
		x, ok = float64(v), true
	case int64:
		x, ok = float64(v), true
	case float64:
		if math.IsNaN(v) {
			return 0, 0, true
		}
		x, ok = v+0, !math.IsInf(v, 0) // −0 becomes 0
	case json.Number:
		x, ok = table.ParseNumber(View(string(v)))
	case string:
		if v == "" {
			return 0, 0, true
		}
		x, ok = table.ParseNumber(View(v))
	}
	return l.steps.find(x), x, ok
}

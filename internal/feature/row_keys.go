package feature

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// maxCombinations bounds what one row can make of a cross.
const maxCombinations = 1 << 20

// manyKeys is how many keys or values of a long row are handled at a time.
const manyKeys = 1 << 14

// EachKeys gives visit the row's keys for a term, some at a time, each valid during the call. A cross's key
// is its parts' keys, each but the last after its length.
func (r *Row) EachKeys(t *Term, visit func([]Key) error) error {
	r.text = r.text[:0]
	if len(t.Parts) == 1 {
		return r.eachKeysOfPart(&t.Parts[0], visit)
	}
	combinations := 1
	for i := range t.Parts {
		if err := r.collect(i, &t.Parts[i]); err != nil {
			return err
		}
		combinations = min(combinations*len(r.keys[i]), maxCombinations+1)
	}
	if combinations > maxCombinations {
		return fmt.Errorf("the cross %s has over %d combinations in one row", r.pipeline.Title(t), maxCombinations)
	}
	r.some = r.some[:0]
	var chosen [MaxCrossed]*Key
	r.combine(t, 0, &chosen)
	return visit(r.some)
}

// collect keeps the keys of a cross's part, up to a few more than the cross may have.
func (r *Row) collect(i int, p *Part) error {
	r.keys[i] = r.keys[i][:0]
	return r.eachKeysOfPart(p, func(keys []Key) error {
		for j := 0; j < len(keys) && len(r.keys[i]) <= maxCombinations; j++ {
			key := keys[j]
			if p.Op == Words { // the tokenizer's text does not last
				r.text = append(r.text, key.Text...)
				key.Text = r.text[len(r.text)-len(key.Text):]
			}
			r.keys[i] = append(r.keys[i], key)
		}
		return nil
	})
}

func (r *Row) combine(t *Term, part int, chosen *[MaxCrossed]*Key) {
	if part == len(t.Parts) {
		start, value := len(r.text), 1.0
		for i, k := range chosen[:part] {
			if i < part-1 {
				r.text = binary.AppendUvarint(r.text, uint64(len(k.Text)))
			}
			r.text, value = append(r.text, k.Text...), value*k.Value
		}
		r.some = append(r.some, Key{r.text[start:], value})
		return
	}
	// A column crossed with itself gives each unordered pair once.
	again := part > 0 && t.Parts[part].Column == t.Parts[part-1].Column && t.Parts[part].Op == t.Parts[part-1].Op
	for i := range r.keys[part] {
		if chosen[part] = &r.keys[part][i]; !again || bytes.Compare(chosen[part-1].Text, chosen[part].Text) <= 0 {
			r.combine(t, part+1, chosen)
		}
	}
}

func (r *Row) eachKeysOfPart(p *Part, visit func([]Key) error) error {
	c, values := r.pipeline.Columns[p.Column], r.values[p.Column]
	r.some = r.some[:0]
	for i := range values {
		if p.Op == Words {
			if err := r.eachWords(values[i].Text, max(p.Ngrams, 1), visit); err != nil {
				return err
			}
			continue
		}
		if p.Op == Chars {
			if err := r.eachRuns(p, values[i].Text, visit); err != nil {
				return err
			}
			continue
		}
		room := 2*len(values[i].Text) + binary.MaxVarintLen64 // lower case may be longer
		r.text = slices.Grow(r.text, room)
		key, value := p.Key(c, &values[i], r.text[len(r.text):])
		if r.text = r.text[:len(r.text)+room]; len(key) > 0 {
			r.some = append(r.some, Key{key, value})
		}
	}
	return r.handOver(visit)
}

func (r *Row) eachWords(text []byte, ngrams int, visit func([]Key) error) error {
	for p := range r.tokenizer.Pieces(text, ngrams) {
		start := int32(0)
		for i := range p.Starts {
			for _, end := range p.Ends[i:min(len(p.Ends), i+ngrams)] {
				r.some = append(r.some, Key{p.Joined[start:end], 1})
			}
			start = p.Ends[i] + 1
			if len(r.some) < manyKeys && i < p.Starts-1 {
				continue
			}
			if err := r.handOver(visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// handOver gives visit the keys in r.some. It is where a long row is interrupted.
func (r *Row) handOver(visit func([]Key) error) error {
	keys := r.some
	r.some = r.some[:0]
	switch {
	case len(keys) == 0:
		return nil
	case len(keys) >= manyKeys/8 && r.Interrupted != nil && r.Interrupted() != nil:
		return r.Interrupted()
	}
	return visit(keys)
}

package feature

import (
	"math"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// Encoder gives the same features and errors as Row, but several times as fast: it
// leaves to a Row only the columns that have no lane. It belongs to one goroutine.
type Encoder struct {
	*compiled
	pipeline *Pipeline
	plain    *Row
	filled   []uint64 // a bit for each lane with a value
	held     []held   // by lane
	bags     []bag    // by lane, if any is sparse
	entries  []Entry
	merged   []Entry
	key      []byte
	block    *block
}

// held is a lane's value. It waits for Encode, where the lookups of all lanes overlap.
type held struct {
	word    uint64 // a number's bits, or a category; 0 if that has been looked up
	feature int32  // what was then found
}

// NewEncoder returns an Encoder with an empty row.
func NewEncoder(r *Pipeline) *Encoder {
	c, plain := r.compile(), NewRow(r)
	plain.encodes = true
	e := &Encoder{
		compiled: c, pipeline: r, plain: plain,
		filled: make([]uint64, (len(c.lanes)+63)/64), held: make([]held, len(c.lanes)),
	}
	if slices.ContainsFunc(c.lanes, func(l lane) bool { return l.kind == sparseLane }) {
		e.bags = make([]bag, len(c.lanes))
	}
	return e
}

// InterruptBy sets Row.Interrupted.
func (e *Encoder) InterruptBy(interrupted func() error) { e.plain.Interrupted = interrupted }

// Reset starts the next row.
func (e *Encoder) Reset() {
	clear(e.filled)
	e.plain.Reset()
}

// fill marks a lane as having a value, and reports whether that is its first.
func (e *Encoder) fill(lane int) bool {
	word, bit := &e.filled[uint(lane)/64], uint64(1)<<(uint(lane)%64)
	first := *word&bit == 0
	*word |= bit
	return first
}

// Add is Row.Add.
func (e *Encoder) Add(column int, cell []byte, value float64) error {
	i := e.laneOf[column]
	if i < 0 {
		return e.plain.Add(column, cell, value)
	}
	if len(cell) == 0 {
		return nil
	}
	var h held
	switch l := &e.lanes[i]; l.kind {
	case sparseLane:
		e.bag(i).add(l.keys.Find(composed(cell)), value)
		return nil
	case numberLane:
		v := Value{Number: value}
		if present, err := l.column.Parse(cell, &v); !present {
			return err
		}
		h.word = math.Float64bits(v.Number)
	default:
		h.word = dict.AsWord(cell)
		if h.word == 0 || !isOwnKey(h.word) || l.byValue && !isOwnNumeral(h.word, len(cell)) ||
			l.mayRespell(h.word) && l.keys.Probe(h.word) < 0 {
			h = held{0, l.lookUp(cell, value, &e.key)}
		}
		if h.feature == missing {
			return nil
		}
	}
	if !e.fill(i) {
		return errSecondValue(cell, value)
	}
	e.held[i] = h
	return nil
}

// AddAt is Row.AddAt.
func (e *Encoder) AddAt(column, place int, cell []byte, value float64) error {
	return e.plain.AddAt(column, place, cell, value)
}

// AddNumber is Add for a cell that spells the finite number x. It does nothing and returns false
// if the column needs the spelling.
func (e *Encoder) AddNumber(column int, x float64) bool {
	i := e.laneOf[column]
	if i < 0 || e.lanes[i].kind != numberLane || !e.fill(i) {
		return false
	}
	e.held[i].word = math.Float64bits(e.lanes[i].column.Round(x + 0)) // −0 becomes 0
	return true
}

// AddCells is Add for a run of the cells of a batch's column.
func (e *Encoder) AddCells(column int, b *table.Batch, c *table.Column, from, to int) error {
	if i := e.laneOf[column]; i >= 0 && e.lanes[i].kind == sparseLane && cap(b.Text) >= len(b.Text)+table.Padding {
		e.bag(i).addCells(e.lanes[i].keys, b.Text, c, from, to)
		return nil
	}
	for cell := from; cell < to; cell++ {
		if err := e.Add(column, b.Cell(c.Cells[cell]), c.Values.At(cell)); err != nil {
			return err
		}
	}
	return nil
}

func (e *Encoder) bag(lane int) *bag {
	b := &e.bags[lane]
	if e.fill(lane) {
		b.entries = b.entries[:0]
	}
	return b
}

// Encode is Row.Encode.
func (e *Encoder) Encode() ([]Entry, error) {
	var rest []Entry
	if len(e.plain.filled) > 0 {
		var err error
		if rest, err = e.plain.Encode(); err != nil {
			return nil, err
		}
	}
	own := e.encodeLanes()
	if len(rest) == 0 {
		return own, nil
	}
	e.merged = e.merged[:0]
	for len(own) > 0 && len(rest) > 0 {
		if own[0].Feature < rest[0].Feature {
			e.merged, own = append(e.merged, own[0]), own[1:]
		} else {
			e.merged, rest = append(e.merged, rest[0]), rest[1:]
		}
	}
	e.merged = append(append(e.merged, own...), rest...)
	return e.merged, nil
}

// found is 1 for a feature and 0 for none.
func found(feature int32) int { return int(^uint32(feature) >> 31) }

// encodeLanes writes an entry for every term, and steps past those that were found: whether one
// is found is too random to branch on.
func (e *Encoder) encodeLanes() []Entry {
	entries, n := slices.Grow(e.entries[:0], e.terms+1), 0
	entries = entries[:cap(entries)]
	for group, filled := range e.filled {
		for ; filled != 0; filled &= filled - 1 {
			i := 64*group + bits.TrailingZeros64(filled)
			switch l, h := &e.lanes[i], e.held[i]; {
			case len(l.terms) == 0:
			case l.kind == categoryLane:
				if h.word != 0 {
					if h.feature = l.keys.Peek(h.word); h.feature == dict.Crowded {
						h.feature = l.keys.Probe(h.word)
					}
				} else if h.feature == noKey {
					continue
				}
				entries[n] = Entry{int(h.feature), 1}
				n += found(h.feature)
			case l.kind == numberLane:
				x := math.Float64frombits(h.word)
				features := l.steps.features[l.steps.find(x)*len(l.terms):][:len(l.terms)]
				for j := range l.terms {
					if entries[n] = (Entry{int(features[j]), 1}); l.lines != nil && l.lines[j] != nil {
						entries[n].Value = l.lines[j].Scaled(x)
					}
					n += found(features[j])
				}
			default:
				b := &e.bags[i]
				entries = slices.Grow(b.appendSorted(entries[:n], e.pipeline.Terms[l.terms[0]]), e.terms+1)
				entries, n = entries[:cap(entries)], len(entries)
			}
		}
	}
	e.entries = entries
	return entries[:n]
}

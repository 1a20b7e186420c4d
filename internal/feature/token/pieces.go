package token

import (
	"iter"
	"slices"
)

// pieceSize is about the most text that is split at once, which bounds the scratch for a long one.
const pieceSize = 64 << 10

// Piece is some tokens as Split returns them. Runs start at the first Starts of them; the others
// only end those runs, and come again in the next piece.
type Piece struct {
	Joined []byte
	Ends   []int32
	Starts int
}

// Pieces yields the tokens of a text, a piece at a time, such that each run of up to n tokens starts in one piece.
func (t *Tokenizer) Pieces(text []byte, n int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) { t.pieces(text, n, pieceSize, yield) }
}

func (t *Tokenizer) pieces(text []byte, n, size int, yield func(Piece) bool) {
	var p Piece
	for {
		end := pieceEnd(text, size)
		p.append(t.Split(text[:end]))
		if text = text[end:]; len(text) == 0 {
			p.Starts = len(p.Ends)
			yield(p)
			return
		}
		p.Starts = max(0, len(p.Ends)-(n-1))
		if !yield(p) {
			return
		}
		p = p.rest()
	}
}

func (p *Piece) append(joined []byte, ends []int32) {
	if len(p.Ends) == 0 {
		p.Joined, p.Ends = joined, ends
		return
	}
	offset := int32(len(p.Joined) + 1)
	p.Joined = append(append(p.Joined, ' '), joined...)
	for _, end := range ends {
		p.Ends = append(p.Ends, offset+end)
	}
}

// rest returns a copy of the tokens at which no run has started.
func (p Piece) rest() (rest Piece) {
	if p.Starts == len(p.Ends) {
		return rest
	}
	start := int32(0)
	if p.Starts > 0 {
		start = p.Ends[p.Starts-1] + 1
	}
	rest.Joined = slices.Clone(p.Joined[start:p.Ends[len(p.Ends)-1]])
	for _, end := range p.Ends[p.Starts:] {
		rest.Ends = append(rest.Ends, end-start)
	}
	return rest
}

// Phrases gives visit each run of up to n tokens of a text, until that returns false.
func (t *Tokenizer) Phrases(text []byte, n int, visit func([]byte) bool) {
	for p := range t.Pieces(text, n) {
		start := int32(0)
		for i := range p.Starts {
			for _, end := range p.Ends[i:min(len(p.Ends), i+n)] {
				if !visit(p.Joined[start:end]) {
					return
				}
			}
			start = p.Ends[i] + 1
		}
	}
}

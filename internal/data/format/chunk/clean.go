package chunk

import (
	"bytes"
	"cmp"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// clean returns whole lines as UTF-8, without CRLF and without the byte-order marks that joining
// files leaves, and the number of the first line that was not UTF-8, or 0. It overwrites text.
func (p *Piece) clean(text []byte, charset Charset) (cleaned []byte, invalid int64) {
	if bytes.IndexByte(text, '\r') >= 0 {
		text = editLines(text, func(line []byte) []byte { return bytes.TrimRight(line, "\r") })
	}
	p.ASCII, p.Marks = kernel.CountUpTo(text, LastMark)
	if p.ASCII {
		return text, 0
	}
	if bytes.Contains(text, byteOrderMark) {
		text = editLines(text, func(line []byte) []byte { return bytes.TrimPrefix(line, byteOrderMark) })
	}
	if utf8.Valid(text) {
		return text, 0
	}
	cleaned = p.spare[:0]
	number := max(p.Line, 1)
	for line := range bytes.Lines(text) {
		if utf8.Valid(line) {
			cleaned = append(cleaned, line...)
		} else {
			cleaned = append(charset.appendLine(cleaned, line[:len(line)-1]), '\n')
			invalid = cmp.Or(invalid, number)
		}
		number++
	}
	p.spare = text
	return cleaned, invalid
}

// editLines replaces each line, in place, with the part of it that shorten returns.
func editLines(text []byte, shorten func(line []byte) []byte) []byte {
	edited := text[:0]
	for line := range bytes.Lines(text) {
		edited = append(append(edited, shorten(line[:len(line)-1])...), '\n')
	}
	return edited
}

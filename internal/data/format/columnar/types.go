package columnar

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
)

var le = binary.LittleEndian

// Array is values of one type.
type Array struct {
	Data []byte             // values of a fixed width, end to end and little-endian; booleans are bits
	At   func(i int) []byte // a value whose width varies
}

// Type is how the values of one type become cells.
type Type struct {
	Numeric    bool
	Unreadable string // why they cannot, as it follows the column's name in a message

	width      int  // of a value in bytes; 0 if it varies
	typed      bool // its cells may be typed
	fractional bool
	local      bool
	convert    func(o *output, a Array, from int)
}

// output is cells to set, and the text to which they point.
type output struct {
	text    []byte
	cells   []table.Span
	numbers []float64 // one for each cell, if the type is typed
}

// grown takes text that was appended to o.text, and returns where the new part is.
func (o *output) grown(text []byte) table.Span {
	span := table.Span{Start: uint32(len(o.text)), End: uint32(len(text))}
	o.text = text
	return span
}

// Append adds a cell to a column for each of a range of values.
func (t *Type) Append(b *table.Batch, c *table.Column, a Array, from, to int) {
	o := output{text: b.Text, cells: extend(&c.Cells, to-from)}
	if t.typed {
		o.numbers = extend(&c.Values, to-from)
	}
	t.convert(&o, a, from)
	b.Text = o.text
}

// AppendNulls adds empty cells to a column.
func (t *Type) AppendNulls(c *table.Column, n int) {
	clear(extend(&c.Cells, n))
	if t.typed {
		clear(extend(&c.Values, n))
	}
}

// extend lengthens a slice, and returns the new part.
func extend[S ~[]E, E any](s *S, n int) S {
	start := len(*s)
	*s = slices.Grow(*s, n)[:start+n]
	return (*s)[start:]
}

// Unreadable returns a type that cannot be read.
func Unreadable(why string) *Type { return &Type{Unreadable: why} }

// asText returns a type whose cells are text.
func asText(width int, format func(dst, value []byte) []byte) *Type {
	return &Type{width: width, convert: func(o *output, a Array, from int) {
		for i := range o.cells {
			o.cells[i] = o.grown(format(o.text, a.value(from+i, width)))
		}
	}}
}

func (a Array) value(i, width int) []byte {
	if width == 0 {
		return a.At(i)
	}
	return a.Data[i*width : (i+1)*width]
}

// Bool returns the type of booleans.
func Bool() *Type {
	return &Type{convert: func(o *output, a Array, from int) {
		words := [2]table.Span{o.grown(append(o.text, "false"...)), o.grown(append(o.text, "true"...))}
		for i := range o.cells {
			o.cells[i] = words[a.Data[(from+i)/8]>>((from+i)%8)&1]
		}
	}}
}

// Bytes returns the type of strings and other bytes, of a width or else 0.
func Bytes(width int) *Type { return asText(width, appendBytes) }

// Untrimmed returns the type of strings that keep all their bytes.
func Untrimmed() *Type { return asText(0, func(dst, v []byte) []byte { return append(dst, v...) }) }

func appendBytes(dst, v []byte) []byte {
	if len(v) > 0 && len(v) <= shortCell && v[0] > ' ' && v[len(v)-1] > ' ' && kernel.IsASCII(v) {
		return append(dst, v...)
	}
	if !utf8.Valid(v) {
		return hex.AppendEncode(dst, v)
	}
	return append(dst, bytes.TrimSpace(v)...)
}

// UUID returns the type of UUIDs.
func UUID() *Type {
	return asText(16, func(dst, v []byte) []byte {
		dst = hex.AppendEncode(dst, v[:4])
		for _, group := range [][]byte{v[4:6], v[6:8], v[8:10], v[10:]} {
			dst = hex.AppendEncode(append(dst, '-'), group)
		}
		return dst
	})
}

// Package table is the common form of rows from any source: batches of columns whose cells are
// text or typed values, and the one reading of text as numbers, dates and missing values.
package table

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Role is what a file format says a column is for.
type Role uint8

// The roles. Only formats with their own notion of a label, weight or tag use any but Plain.
const (
	Plain Role = iota
	Label
	Weight // an empty cell weighs 1
	Tag    // identifies a row; never a feature unless asked for
)

// Form is the shape of a column's cells.
type Form uint8

// The forms. Where sources disagree about a column, the later form in this list holds.
const (
	Single Form = iota // at most one cell a row
	Prose              // Single, and known to be text
	List               // any number of cells a row, in order
	Sparse             // any number of feature names a row, each with a value
)

// Many reports whether a row can have several cells.
func (f Form) Many() bool { return f >= List }

// DefaultSparse names the column of features that belong to no namespace.
const DefaultSparse = "features"

// Field describes a column.
type Field struct {
	Name  string `json:"name"`
	Role  Role   `json:"role,omitempty"`
	Form  Form   `json:"form,omitempty"`
	Shape []int  `json:"shape,omitempty"` // of an image; its cells are named by flat index
	// Floats is set for a List that its format knows to hold floats, even if all are whole.
	Floats bool `json:"floats,omitempty"`
	// Local is set for times whose cells are in UTC, but which their format says belong to another zone.
	Local bool `json:"local,omitempty"`
}

// MaxPixels is the most numbers in an image.
const MaxPixels = 1 << 22

// Pixels returns the product of the sides of a Shape, or 0 if no image can have them.
func Pixels(sides []int) int {
	pixels := 1
	for _, side := range sides {
		if side < 1 || side > MaxPixels/pixels {
			return 0
		}
		pixels *= side
	}
	return pixels
}

// Widen makes the field describe another source's cells of the column too.
func (f *Field) Widen(other Field) {
	f.Form = max(f.Form, other.Form)
	f.Floats = f.Floats || other.Floats
	f.Local = f.Local || other.Local
}

// Naming is where a source's column names come from, which decides how they are matched.
type Naming uint8

// The namings. Models and stores hold these numbers, and stores those of roles and forms.
const (
	ByPosition Naming = iota // made up: c1, c2, …
	ByHeader                 // declared once; every row has every column
	ByKey                    // given row by row or fixed by the format; an absent column is empty
)

// Span locates a cell in Batch.Text. Start == End is an empty cell.
type Span struct{ Start, End uint32 }

// Column holds one column's cells for the rows of a batch.
type Column struct {
	Field
	Cells []Span
	// Rows gives the row of each cell and never decreases. It is empty, with Cells not empty,
	// when cell i belongs to row i and every row has one.
	Rows []uint32
	// Values is empty, or has a finite number for each cell: that of a Sparse column's feature, or of
	// a typed cell. It means nothing for other cells.
	Values kernel.Values[float64]
	// Nestings has the rows whose cells were written as lists of lists, in order.
	Nestings []Nesting
}

// Nesting is the shape of a row's lists of lists.
type Nesting struct {
	Row    int
	Sides  []int // the length of the lists at each depth
	Ragged bool  // those of some depth differ
}

// Add takes the length of a list, the outermost being at depth 0.
func (n *Nesting) Add(depth, length int) {
	for len(n.Sides) <= depth {
		n.Sides = append(n.Sides, -1)
	}
	n.Ragged = n.Ragged || n.Sides[depth] >= 0 && n.Sides[depth] != length
	n.Sides[depth] = length
}

// Dense reports whether cell i belongs to row i.
func (c *Column) Dense() bool { return len(c.Rows) == 0 && len(c.Cells) > 0 }

// CellsOf returns the range of a row's cells. Rows must be asked for in rising order, with a cursor
// that starts at 0.
func (c *Column) CellsOf(row int, cursor *int) (from, to int) {
	if c.Dense() {
		return row, row + 1
	}
	for from = *cursor; from < len(c.Rows) && int(c.Rows[from]) < row; {
		from++
	}
	for to = from; to < len(c.Rows) && int(c.Rows[to]) == row; {
		to++
	}
	*cursor = from
	return from, to
}

// MaxRows is the maximum number of rows in a batch.
const MaxRows = 1 << 14

// Padding is the spare capacity that Batch.Text has past its length, so that a short cell can
// be loaded as one word.
const Padding = 8

// Batch is a run of consecutive rows of one source. Its user passes it to Source.Next again
// and again, so that its buffers are reused.
//
// Cells are UTF-8 without outer spaces. Numbers are plain decimals (see ParseNumber), bools as
// true and false, times as in RFC 3339. A number or a time may also be typed: see IsTyped.
type Batch struct {
	Index   int // counts a source's batches from 0, without gaps
	Rows    int // may be 0
	Text    []byte
	Columns []Column // in the file's order, with distinct keys (see Key)
	Naming  Naming
	Origin  Origin
	Skipped Skipped
	// Scratch belongs to the source, which keeps in it what it needs to parse in parallel.
	Scratch any
}

// Reset empties the batch and keeps its buffers.
func (b *Batch) Reset() {
	b.Rows, b.Text, b.Columns = 0, b.Text[:0], b.Columns[:0]
	b.Origin, b.Skipped = Origin{Lines: b.Origin.Lines[:0]}, Skipped{}
}

// AddColumn appends an empty column and returns its index.
func (b *Batch) AddColumn(f Field) int {
	n := len(b.Columns)
	b.Columns = slices.Grow(b.Columns, 1)[:n+1]
	c := &b.Columns[n]
	*c = Column{Field: f, Cells: c.Cells[:0], Rows: c.Rows[:0], Values: c.Values[:0]}
	return n
}

// AddText copies a cell to the end of Text.
func (b *Batch) AddText(cell []byte) Span {
	start := len(b.Text)
	b.Text = append(b.Text, cell...)
	return Span{uint32(start), uint32(len(b.Text))}
}

// Pad gives Text its spare capacity. A source calls it last.
func (b *Batch) Pad() { b.Text = slices.Grow(b.Text, Padding) }

// Cell returns the bytes of a span.
func (b *Batch) Cell(s Span) []byte { return b.Text[s.Start:s.End] }

// Key is the form in which column names are compared: case, outer spaces and the composition
// of accents make no difference.
func Key(name string) string {
	return norm.NFC.String(strings.ToLower(strings.TrimSpace(name)))
}

// Head returns a copy of the batch's first rows.
func (b *Batch) Head(rows int) *Batch {
	head := &Batch{Index: b.Index, Rows: rows, Text: slices.Clone(b.Text), Naming: b.Naming, Origin: b.Origin, Skipped: b.Skipped}
	for _, c := range b.Columns {
		cells := rows
		if !c.Dense() {
			cells, _ = slices.BinarySearch(c.Rows, uint32(rows))
		}
		head.Columns = append(head.Columns, Column{
			Field: c.Field, Cells: slices.Clone(c.Cells[:cells]),
			Rows: slices.Clone(c.Rows[:min(cells, len(c.Rows))]), Values: slices.Clone(c.Values[:min(cells, len(c.Values))]),
		})
	}
	head.Pad()
	return head
}

// LabelSeparator stands between the labels of a row where a format puts several in one cell.
const LabelSeparator = "\x1f"

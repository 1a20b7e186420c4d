// Package columnar has what the readers of Parquet and Arrow share: how values of each type become
// cells, and how lists, maps and vectors become columns.
package columnar

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
)

// Options says how to read a file.
type Options struct {
	// Want, unless nil, says which columns are needed. The others have no cells.
	Want func(name string) bool
	// Spare, unless nil, says which columns may have no cells if they cannot be read.
	Spare     func(name string) bool
	Durations Durations
	// Hold, unless nil, is asked before some bytes are held at once.
	Hold func(bytes int64) error
}

// Require asks for some bytes, which are those of a part of the file. The remedy stands beside more memory.
func (o Options) Require(bytes int64, part, remedy string) error {
	if o.Hold == nil {
		return nil
	}
	if err := o.Hold(bytes); err != nil {
		return fmt.Errorf("%s must be held whole, and %w, or %s", part, err, remedy)
	}
	return nil
}

// Reads reports whether a column is to have cells, given why it cannot be read, if so.
func (o Options) Reads(name, unreadable string) (bool, error) {
	switch {
	case o.Want != nil && !o.Want(name), unreadable != "" && o.Spare != nil && o.Spare(name):
		return false, nil
	case unreadable != "":
		return false, Unsupported(name, unreadable)
	}
	return true, nil
}

const (
	// BatchBytes is what a batch aims to hold.
	BatchBytes = 4 << 20
	// CellBytes is a rough cost of a cell beyond its stored bytes.
	CellBytes = 8
	// MaxText bounds the text of a batch or a dictionary.
	MaxText = 1 << 30
)

// BatchRows returns how many rows a batch takes of some that have so many bytes and columns. A wide table's
// batches are larger, so that each column has enough cells to show whether they repeat.
func BatchRows(rows int64, bytes float64, columns int) int {
	const columnBytes = 1 << 10
	size := float64(max(BatchBytes, columns*columnBytes))
	return int(min(max(size*float64(rows)/(bytes+1), 1), table.MaxRows))
}

// ErrHugeRows is the error for a batch with more than MaxText.
var ErrHugeRows = errors.New("a few rows of the file expand to more than 1 GiB of text; " +
	"leave their largest columns out with --ignore")

// Unsupported returns the error for a column that is or has something that cannot be read.
func Unsupported(column, what string) error {
	return fmt.Errorf("column %s %s, which Covey cannot read; "+
		"leave the column out with --ignore or export it in another form", table.Quote(column), what)
}

// TopName returns the name of a file's field, given its position.
func TopName(name string, i int) string { return cmp.Or(cleanName(name), "c"+strconv.Itoa(i+1)) }

// ChildName returns the name of a struct's field.
func ChildName(parent, name string) string { return parent + "." + cleanName(name) }

func cleanName(name string) string { return strings.TrimSpace(strings.ToValidUTF8(name, "\uFFFD")) }

// Place is where a value lies in a schema.
type Place uint8

// The places.
const (
	InRow  Place = iota // outside any list or map
	InList              // the nearest around it is a list
	InMap               // the nearest around it is a map
)

// pandasIndex matches the names that pandas gives to the unnamed levels of an index.
var pandasIndex = lazy.Regexp(`^__index_level_\d+__$`)

// Field describes a column of values of the type. Keyed says that some map is around them.
func (t *Type) Field(name string, place Place, keyed bool) table.Field {
	f := table.Field{Name: name}
	switch {
	case place == InMap && t.Numeric:
		f.Form = table.Sparse
	case place != InRow:
		f.Form, f.Floats = table.List, t.fractional && !keyed
	case pandasIndex().MatchString(name):
		f.Role = table.Tag
	}
	f.Local = t.local && !keyed
	return f
}

// MakeDistinct renames fields whose names repeat.
func MakeDistinct(fields []*table.Field) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	for i, name := range table.DistinctNames(names, nil) {
		fields[i].Name = name
	}
}

// Begin makes an empty batch that of some rows of a file, the first of which has the given number.
func Begin(b *table.Batch, path string, first int64, rows int) {
	b.Rows, b.Naming = rows, table.ByHeader
	b.Origin.Path, b.Origin.Unit, b.Origin.First = path, "row", first
}

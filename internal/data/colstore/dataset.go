// Package colstore holds rows as columns of small integers, each column with a dictionary of its
// values. Numbers and times that seldom repeat are typed cells, whose values stand beside the ids of
// their templates. A Dataset comes from importing batches or from opening a store file, and behaves the
// same either way.
package colstore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/table"
)

// Dataset is a sequence of row groups. Load makes its columns readable.
type Dataset struct {
	Fields  []table.Field
	Naming  table.Naming
	Groups  []Group
	Skipped table.Skipped
	// Reading says how the rows were read. A store keeps it for the models trained from it.
	Reading json.RawMessage
	// Pager, if set before Load, makes the dictionaries and other arrays with an element for each value.
	Pager *spill.Pager

	// New lists the columns that the first stores lack and later data has. They are empty in those stores.
	New []NewColumn

	columns []column
	byKey   map[string]int
	agreed  bool // every rank has the same fields
	common  bool // every rank has the same dictionaries, which count the rows of all
}

// NewColumn is a column, and the first store that lacks it.
type NewColumn struct{ Name, Store string }

// Group is a run of at most table.MaxRows rows that can be read alone.
type Group struct {
	Rows   int
	pieces []*piece
	chunks []placedChunk // by column, then by piece
}

// A part is one owner of ids: a goroutine of an import, or a store file.
type part struct {
	fields       []table.Field
	dictionaries []dictionary
	stored       bool
	uncounted    bool // another rank contributes the counts
}

// A piece is consecutive rows of one part.
type piece struct {
	part   *part
	rows   int
	size   int  // of the text that it came from, or of its cells if that is more
	joins  bool // it belongs to the group of the piece before
	naming table.Naming
	origin table.Origin
	chunks []chunk
}

// chunk is one column of a piece; cells is nil if the column was not wanted.
type chunk struct {
	column int // of the part
	cells  cellReader
}

type cellReader interface {
	// appendTo adds the cells to c, renumbered and with firstRow added to their rows.
	appendTo(c *Chunk, renumber []uint32, firstRow, rows int) error
}

type placedChunk struct {
	column, source int // of the dataset, and of that column's sources
	firstRow, rows int32
	cells          cellReader
}

// groupSize bounds the text behind a group, and its cells at cellSize each, and so the scratch
// needed to work on one. A very wide table may have wideRows rows, since work on a column of
// fewer is mostly overhead.
const groupSize, cellSize, wideRows = 16 << 20, 16, 320

// Past longCell bytes a cell is prose, whose words and phrases take proseSize bytes of scratch for each of its own.
const longCell, proseSize = 64, 12

// assemble lays pieces end to end. With pack it joins small ones into groups.
func assemble(pieces []*piece, pack bool) (*Dataset, error) {
	d := &Dataset{byKey: map[string]int{}}
	type place struct{ column, source int }
	places := map[*part][]*place{}
	size := 0
	for _, p := range pieces {
		last := len(d.Groups) - 1
		limit := groupSize
		if p.naming != table.ByKey {
			limit = min(max(limit, len(p.chunks)*cellSize*wideRows), 8*groupSize)
		}
		if !p.joins && (!pack || last < 0 || d.Groups[last].Rows+p.rows > table.MaxRows || size+p.size > limit) {
			d.Groups = append(d.Groups, Group{})
			size = 0
		}
		if places[p.part] == nil {
			places[p.part] = make([]*place, len(p.part.fields))
		}
		g := &d.Groups[len(d.Groups)-1]
		for _, c := range p.chunks {
			at := &places[p.part][c.column]
			if *at == nil {
				i := d.declare(p.part.fields[c.column])
				*at = &place{i, len(d.columns[i].sources)}
				if c.cells != nil {
					d.columns[i].wanted = true
					d.columns[i].sources = append(d.columns[i].sources, p.part.dictionary(c.column))
				}
			}
			if c.cells != nil {
				g.chunks = append(g.chunks, placedChunk{(*at).column, (*at).source, int32(g.Rows), int32(p.rows), c.cells})
			}
		}
		g.pieces = append(g.pieces, p)
		g.Rows += p.rows
		size += p.size
		d.Naming = max(d.Naming, p.naming)
	}
	for _, g := range d.Groups {
		slices.SortStableFunc(g.chunks, func(a, b placedChunk) int { return cmp.Compare(a.column, b.column) })
	}
	return d, d.checkColumns(0)
}

func (d *Dataset) declare(f table.Field) int {
	i := d.Column(f.Name)
	if i < 0 {
		i = len(d.Fields)
		d.byKey[table.Key(f.Name)] = i
		d.Fields = append(d.Fields, f)
		d.columns = append(d.columns, column{})
	}
	d.Fields[i].Widen(f)
	return i
}

// checkColumns refuses a file with fixed columns that lacks one which the others have, unless it is a store with a
// header and the column first comes after it. So many of the fields come before this rank's rows.
func (d *Dataset) checkColumns(earlier int) error {
	d.New = nil
	for _, p := range d.pieces() {
		if len(p.chunks) == len(d.Fields) {
			earlier = len(d.Fields)
			continue
		}
		if p.naming == table.ByKey && earlier == len(d.Fields) {
			continue
		}
		has := make([]bool, len(d.Fields))
		for _, c := range p.chunks {
			i := d.Column(p.part.fields[c.column].Name)
			has[i], earlier = true, max(earlier, i+1) // fields are in the order in which they first come
		}
		for i, f := range d.Fields {
			isNamed := func(c NewColumn) bool { return c.Name == f.Name }
			switch {
			case has[i] || p.naming == table.ByKey || !d.columns[i].wanted || f.Role == table.Tag:
			case !p.part.stored || p.naming != table.ByHeader:
				return errLacks(p, f, "give every file the same columns and header")
			case i < earlier:
				return errLacks(p, f, "if it is new, name the stores that lack it first")
			case !slices.ContainsFunc(d.New, isNamed):
				d.New = append(d.New, NewColumn{f.Name, p.origin.Path})
			}
		}
	}
	return nil
}

func errLacks(p *piece, f table.Field, remedy string) error {
	return fmt.Errorf("%s has no column %s, which other files have; %s, or leave it out with --ignore",
		p.origin.Path, table.Quote(f.Name), remedy)
}

func (d *Dataset) pieces() (all []*piece) {
	for _, g := range d.Groups {
		all = append(all, g.pieces...)
	}
	return all
}

// Concat joins datasets, none of them loaded, into one. Columns match by name.
func Concat(sets []*Dataset) (*Dataset, error) {
	if len(sets) == 1 {
		return sets[0], nil
	}
	var pieces []*piece
	var skipped table.Skipped
	for _, s := range sets {
		skipped.Merge(s.Skipped)
		pieces = append(pieces, s.pieces()...)
	}
	d, err := assemble(pieces, true)
	d.Skipped = skipped
	if len(sets) > 0 {
		d.Reading = sets[0].Reading
	}
	return d, err
}

// Column returns the index of a column, or -1.
func (d *Dataset) Column(name string) int {
	if i, ok := d.byKey[table.Key(name)]; ok {
		return i
	}
	return -1
}

// Rows returns the number of rows.
func (d *Dataset) Rows() (n int64) {
	for i := range d.Groups {
		n += int64(d.Groups[i].Rows)
	}
	return n
}

// Release frees everything but the fields and the sizes of the groups.
func (d *Dataset) Release() {
	clear(d.columns)
	for i, g := range d.Groups {
		d.Groups[i] = Group{Rows: g.Rows}
	}
}

// Origin returns where the group's rows came from.
func (g *Group) Origin() (first *table.Origin) {
	for _, p := range slices.Backward(g.pieces) {
		o := p.origin
		o.Rows = p.rows
		o.Next = first
		first = &o
	}
	return first
}

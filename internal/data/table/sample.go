package table

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Sample is some rows from all over a table. They are chosen by their numbers alone, so threads, batches and ranks
// cannot change them. No row is taken twice, and they come in pairs of neighbours, which show whether values run on.
type Sample struct {
	Total  int64 // the rows that it stands for
	Fields []Field
	Rows   []SampledRow // in the table's order

	// Least is the lowest level that the size of the rows allows.
	Least int

	added   int // the size of the rows since Add last thinned them
	columns map[sampledColumn]int
}

// SampledRow is a row with its number in the table.
type SampledRow struct {
	Number int64
	Cells  []byte // for each: its length and flags; its column; its text; its value
	Size   int    // in about the bytes of its cells, however they are typed

	nextColumn int
	lastText   Span // in Cells
}

// The flags of a sampled cell. With them a number of a wide table takes nine bytes.
const (
	hasValue  = 1 << iota // it is not 1
	hasColumn             // it is not the one after the last cell's
	sameText              // as the last cell's
	flagBits  = iota
)

// MaxSampledRow is the size over which a row is left out.
const MaxSampledRow = 1 << 20

// A sample of over sampleSize is thinned, while it has more than fewRows.
const sampleSize, fewRows = 8 << 20, 256

type sampledColumn struct {
	key    string
	sparse bool
}

// level returns the L for which one of every 2^L pairs is taken. It never falls as the total grows. A sample has
// all of 2,048 rows, up to as many of two million, and up to twice as many of more.
func (s *Sample) level() (level int) {
	const few, many, sparse = 2048, 4096, 10
	for level = s.Least; ; level++ {
		most := int64(few)
		if level >= sparse {
			most = many
		}
		if s.Total <= most<<level {
			return level
		}
	}
}

// chosenPair returns the pair that stands for a block of 2^level. It also stands for one half of the block.
func chosenPair(level int, block int64) int64 {
	for ; level > 0; level-- {
		block = 2*block + int64(kernel.Scramble(uint64(block)<<6|uint64(level))>>63)
	}
	return block
}

// Chosen yields the numbers of the sample's rows in a range, given Total.
func (s *Sample) Chosen(from, to int64) iter.Seq[int64] {
	level := s.level()
	return func(yield func(int64) bool) {
		for block := from >> (level + 1); block<<(level+1) < to; block++ {
			first := 2 * chosenPair(level, block)
			for row := max(first, from); row < min(first+2, to); row++ {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// Column returns the index of a column, which it adds if it is new.
func (s *Sample) Column(f Field) int {
	key := sampledColumn{Key(f.Name), f.Form == Sparse}
	i, known := s.columns[key]
	if !known {
		if s.columns == nil {
			s.columns = map[sampledColumn]int{}
		}
		i, s.columns[key] = len(s.Fields), len(s.Fields)
		s.Fields = append(s.Fields, f)
	}
	s.Fields[i].Widen(f)
	return i
}

// AddCell gives the row a cell in one of its sample's columns. The value is 1 for a cell that has none.
func (r *SampledRow) AddCell(column int, cell []byte, value float64) {
	const short = 80 // no number or time is longer
	if len(cell) > short {
		r.Size += len(cell)
	} else if len(cell) > 0 {
		r.Size += 8
	}
	if r.Size > MaxSampledRow {
		r.Cells = nil
		return
	}
	head := uint64(len(cell)) << flagBits
	if value != 1 {
		if head |= hasValue; bytes.Equal(cell, r.Cells[r.lastText.Start:r.lastText.End]) {
			head |= sameText
		}
	}
	if column == r.nextColumn {
		r.Cells = binary.AppendUvarint(r.Cells, head)
	} else {
		r.Cells = binary.AppendUvarint(binary.AppendUvarint(r.Cells, head|hasColumn), uint64(column))
	}
	if r.nextColumn = column + 1; head&sameText == 0 {
		r.lastText = Span{Start: uint32(len(r.Cells)), End: uint32(len(r.Cells) + len(cell))}
		r.Cells = append(r.Cells, cell...)
	}
	if value != 1 {
		r.Cells = binary.LittleEndian.AppendUint64(r.Cells, math.Float64bits(value))
	}
}

func (r *SampledRow) eachCell(visit func(column int, cell []byte, value float64)) {
	var cell []byte
	for data, column := r.Cells, uint64(0); len(data) > 0; column++ {
		head, n := binary.Uvarint(data)
		if data = data[n:]; head&hasColumn != 0 {
			column, n = binary.Uvarint(data)
			data = data[n:]
		}
		if head&sameText == 0 {
			cell, data = data[:head>>flagBits], data[head>>flagBits:]
		}
		value := 1.0
		if head&hasValue != 0 {
			value, data = math.Float64frombits(binary.LittleEndian.Uint64(data)), data[8:]
		}
		visit(int(column), cell, value)
	}
}

// Append adds the rows of a later part of the table, which may have other columns.
func (s *Sample) Append(part *Sample) {
	s.Least = max(s.Least, part.Least)
	var columns []int
	for _, f := range part.Fields {
		columns = append(columns, s.Column(f))
	}
	for _, r := range part.Rows {
		own := SampledRow{Number: r.Number}
		r.eachCell(func(column int, cell []byte, value float64) { own.AddCell(columns[column], cell, value) })
		s.Rows = append(s.Rows, own)
	}
}

// Size returns the sum of the rows' sizes.
func (s *Sample) Size() (size int) {
	for _, r := range s.Rows {
		size += r.Size
	}
	return size
}

// Thin drops the rows that are too long, and those that Total and the size of the others leave no place for.
func (s *Sample) Thin() {
	for {
		level := s.level()
		s.Rows = slices.DeleteFunc(s.Rows, func(r SampledRow) bool {
			return r.Size > MaxSampledRow || chosenPair(level, r.Number>>(level+1)) != r.Number/2
		})
		if s.Size() <= sampleSize || len(s.Rows) <= fewRows {
			return
		}
		s.Least = level + 1
	}
}

// Take returns the sample's rows among some that it numbers from first on, still without cells, and the index of each.
// Rows that weigh 0 have no number; nil weights are all 1.
func Take[W float32 | float64](s *Sample, first, count int64, weights []W) (taken []SampledRow, rows []int) {
	for number := range s.Chosen(first, first+count) {
		taken = append(taken, SampledRow{Number: number, Cells: make([]byte, 0, min(12*len(s.Fields), 1024))})
		rows = append(rows, int(number-first))
	}
	for row, live, next := 0, first, 0; row < len(weights) && int64(len(weights)) > count && next < len(rows); row++ {
		if weights[row] == 0 {
			continue
		}
		if live == taken[next].Number {
			rows[next], next = row, next+1
		}
		live++
	}
	return taken, rows
}

// Weighty returns how many of some rows have weight; nil weights are all 1.
func Weighty[W float32 | float64](rows int, weights []W) int64 {
	for _, weight := range weights {
		if weight == 0 {
			rows--
		}
	}
	return int64(rows)
}

// Add takes the rows with weight of the table's next batch. name returns the name under which to keep one of its
// columns, or "" for none.
func (s *Sample) Add(b *Batch, weights []float64, name func(column int) string) {
	first, before := s.Total, s.level()
	s.Total += Weighty(b.Rows, weights)
	taken, rows := Take(s, first, s.Total-first, weights)
	for i := 0; i < len(b.Columns) && len(rows) > 0; i++ {
		c := &b.Columns[i]
		field := c.Field
		if field.Name = name(i); field.Name == "" || len(c.Cells) == 0 {
			continue
		}
		column := s.Column(field)
		for k, row := range rows {
			from, to := CellRange(c.Rows, row)
			for cell := from; cell < to; cell++ {
				taken[k].AddCell(column, b.Cell(c.Cells[cell]), c.Values.At(cell))
			}
		}
	}
	for _, r := range taken {
		s.added += r.Size
	}
	if s.Rows = append(s.Rows, taken...); s.level() > before || s.added > MaxSampledRow {
		s.added = 0
		s.Thin()
	}
}

// CellRange returns the range of a row's cells, given the row of each cell, or none if cell i belongs to row i.
func CellRange(rows []uint32, row int) (from, to int) {
	if len(rows) == 0 {
		return row, row + 1
	}
	from, _ = slices.BinarySearch(rows, uint32(row))
	count, _ := slices.BinarySearch(rows[from:], uint32(row+1))
	return from, from + count
}

// Fill makes b a batch of some of the sample's rows, with all of its columns.
func (s *Sample) Fill(b *Batch, rows []SampledRow) {
	b.Reset()
	b.Rows, b.Naming, b.Origin.Path, b.Origin.Unit = len(rows), ByKey, "the sample", "row"
	for _, f := range s.Fields {
		b.AddColumn(f)
	}
	for row, r := range rows {
		r.eachCell(func(column int, cell []byte, value float64) {
			c := &b.Columns[column]
			c.Cells, c.Rows, c.Values = append(c.Cells, b.AddText(cell)), append(c.Rows, uint32(row)), append(c.Values, value)
		})
	}
	for i := range b.Columns {
		if c := &b.Columns[i]; len(c.Rows) == len(rows) && !c.Form.Many() {
			c.Rows = c.Rows[:0]
		}
	}
	b.Pad()
}

// Batches yields the sample in batches, each with its rows. It uses one batch for all. Thin must follow the last Add.
func (s *Sample) Batches() iter.Seq2[*Batch, []SampledRow] {
	const maxRows, maxCells = 128, 1 << 18
	size := max(1, min(maxRows, maxCells/(len(s.Fields)+1)))
	return func(yield func(*Batch, []SampledRow) bool) {
		b := new(Batch)
		for rows := range slices.Chunk(s.Rows, size) {
			if s.Fill(b, rows); !yield(b, rows) {
				return
			}
		}
	}
}

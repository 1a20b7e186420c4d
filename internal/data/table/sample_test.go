package table

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

// numbered returns a batch of rows that each have their number, and so many bytes of text.
func numbered(from, to, bytes int) *Batch {
	b := &Batch{Rows: to - from}
	number, text := b.AddColumn(Field{Name: "n"}), b.AddColumn(Field{Name: "text"})
	long := b.AddText(make([]byte, bytes))
	for i := from; i < to; i++ {
		b.Columns[number].Cells = append(b.Columns[number].Cells, b.AddText(strconv.AppendInt(nil, int64(i), 10)))
		b.Columns[text].Cells = append(b.Columns[text].Cells, long)
	}
	return b
}

func TestASampleIsSpreadEvenlyWhateverTheBatches(t *testing.T) {
	for _, c := range []struct{ rows, bytes, least, most int }{
		{1, 0, 1, 1}, {2048, 0, 2048, 2048}, {2049, 0, 1024, 1026}, {100_001, 0, 1024, 2048}, {5000, 20_000, 200, 420},
		{3, MaxSampledRow, 0, 0},
	} {
		var first []string
		for _, size := range []int{MaxRows, 333} {
			var s Sample
			for from := 0; from < c.rows; from += size {
				b := numbered(from, min(from+size, c.rows), c.bytes)
				s.Add(b, nil, func(column int) string { return b.Columns[column].Name })
			}
			s.Thin()
			var cells []string
			last := int64(-1)
			for b, rows := range s.Batches() {
				for i, r := range rows {
					cells = append(cells, string(b.Cell(b.Columns[0].Cells[i])))
					if cells[len(cells)-1] != fmt.Sprint(r.Number) || r.Number <= last || r.Number-last > int64(5*c.rows/len(s.Rows)) {
						t.Fatalf("%+v: row %d follows %d, and has %s", c, r.Number, last, cells[len(cells)-1])
					}
					last = r.Number
				}
			}
			if first == nil {
				first = cells
			}
			if len(cells) < c.least || len(cells) > c.most || !slices.Equal(cells, first) {
				t.Errorf("%+v: %d rows in batches of %d, and %d in whole ones", c, len(cells), size, len(first))
			}
		}
	}
}

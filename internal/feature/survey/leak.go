package survey

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// labelledCell is a sampled row's value in one column.
type labelledCell struct {
	Key    uint64
	Number float64
	Order  uint64 // at random
	Label  Label
}

// FindLeak returns a column of several whose value all but tells a row's label, or nil. It judges by how alike the
// labels of rows with equal or neighbouring values are, in a sample that has as many rows of each class.
func (t *Table) FindLeak(ctx context.Context, columns []*Column) (*Column, error) {
	const fewestRows, mostClasses, mostColumns, batch = 20, 100, 256, 32
	suspect := 0.05 // of the difference between the labels of any two rows
	if !t.Classifies {
		suspect = 0.01 // numbers are often well explained by one honest column
	}
	if len(columns) < 2 || t.Rows < fewestRows || len(t.ClassRows) > mostClasses {
		return nil, nil
	}
	columns = slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return c.Identifies || !c.IsTabular() })
	var leak *Column
	for some := range slices.Chunk(columns[:min(len(columns), mostColumns)], batch) {
		cells, err := t.sampleByClass(ctx, some)
		if err != nil {
			return nil, err
		}
		left := make([]float64, len(some))
		t.Workers.For(len(some), func(_, i int) { left[i] = t.leftByNeighbours(cells[i]) })
		for i, share := range left {
			if share < suspect {
				leak, suspect = some[i], share
			}
		}
	}
	return leak, nil
}

// sampleByClass returns by column the cells of some rows of all ranks.
func (t *Table) sampleByClass(ctx context.Context, columns []*Column) ([][]labelledCell, error) {
	const rows, fewestOfClass = 2048, 64
	ofClass := uint64(max(rows/len(t.ClassRows), fewestOfClass))
	byGroup, err := Collect(ctx, t, func(w *Scratch, group int) ([][][]labelledCell, error) {
		var picked []int
		var blank []labelledCell
		for row, number := range t.Numbered(w, group) {
			order, label := kernel.Scramble(uint64(number)+1), w.Labels[row]
			if place, _ := bits.Mul64(order, uint64(t.ClassRows[label.Class])); place < ofClass {
				picked = append(picked, row)
				blank = append(blank, labelledCell{Order: kernel.Scramble(order), Label: label})
			}
		}
		found := make([][]labelledCell, len(columns))
		for i := 0; i < len(columns) && picked != nil; i++ {
			found[i] = slices.Clone(blank)
			if err := columns[i].pick(group, &w.Cells, picked, found[i]); err != nil {
				return nil, err
			}
		}
		return [][][]labelledCell{found}, nil
	})
	cells := make([][]labelledCell, len(columns))
	for _, found := range byGroup {
		for i := range found {
			cells[i] = append(cells[i], found[i]...)
		}
	}
	return cells, err
}

// pick sets the keys and numbers of some rows of a group. The column must have one cell a row.
func (c *Column) pick(group int, w *Cells, rows []int, into []labelledCell) error {
	if c.index < 0 {
		return nil
	}
	c.parseDictionary(nil)
	if err := c.set.Reader(c.index).Read(group, &w.chunk); err != nil || c.set.Fields[c.index].Form.Many() {
		return err
	}
	w.chunk.Fill(c.set.Groups[group].Rows)
	for i, row := range rows {
		into[i].Key, into[i].Number = c.cell(&w.chunk, row)
	}
	return nil
}

// leftByNeighbours returns how much the labels of neighbours by value differ, as a share of how much any two do.
func (t *Table) leftByNeighbours(cells []labelledCell) float64 {
	total := func(other func(i int) int) (sum float64) {
		for i, c := range cells {
			if o := cells[other(i)].Label; t.Classifies {
				sum += float64(kernel.OneIf(o.Class != c.Label.Class))
			} else {
				sum += square(float64(o.Level - c.Label.Level))
			}
		}
		return sum
	}
	slices.SortFunc(cells, func(a, b labelledCell) int { return cmp.Compare(a.Order, b.Order) })
	byChance := total(func(i int) int { return (i + 1) % len(cells) })
	slices.SortStableFunc(cells, func(a, b labelledCell) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Key, b.Key))
	})
	const fewest = 8 // differences by chance, to judge by
	if byChance < fewest {
		return 1
	}
	return total(func(i int) int {
		if i == 0 || i+1 < len(cells) && cells[i+1].Key == cells[i].Key {
			return i + 1
		}
		return i - 1
	}) / byChance
}

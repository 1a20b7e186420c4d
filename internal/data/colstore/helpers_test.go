package colstore_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/testenv"
)

// cell is a cell that is not empty.
type cell struct {
	row   int
	text  string
	value float64
}

// sample is batches, and their cells by column.
type sample struct {
	batches []*table.Batch
	cells   map[string][]cell
	rows    int
}

var fields = []table.Field{
	{Name: "dense", Role: table.Label}, {Name: "runs"}, {Name: "unique"},
	{Name: "gaps"}, {Name: "constant"}, {Name: "empty"},
	{Name: "list", Form: table.List}, {Name: "sparse", Form: table.Sparse},
}

// randomSample makes batches of the given sizes. Under ByKey a third of their columns are absent.
func randomSample(seed uint64, naming table.Naming, sizes ...int) *sample {
	rng, s := rand.New(rand.NewPCG(seed, 0)), &sample{cells: map[string][]cell{}}
	for _, rows := range sizes {
		b := &table.Batch{Rows: rows, Naming: naming}
		b.Origin = table.Origin{Path: "sample", Unit: "line", First: int64(s.rows + 2)}
		for _, i := range rng.Perm(len(fields)) {
			if naming != table.ByKey || rng.IntN(3) > 0 {
				column := b.AddColumn(fields[i])
				s.fill(rng, b, &b.Columns[column])
			}
		}
		s.batches = append(s.batches, b)
		s.rows += rows
	}
	return s
}

func (s *sample) fill(rng *rand.Rand, b *table.Batch, c *table.Column) {
	maxCells := map[string]int{"gaps": 1, "list": 4, "sparse": 4 + 30*rng.IntN(2)}[c.Name]
	if rng.IntN(4) == 0 {
		maxCells = 0 // one cell a row, with no row numbers
	}
	values := []int{0, 3, 1 << 30}[rng.IntN(3)]
	for row := range b.Rows {
		n, value := 1, rng.IntN(1+rng.IntN(400))
		if maxCells > 0 {
			n = rng.IntN(maxCells + 1)
		}
		for range n {
			next := cell{row: s.rows + row, value: 1}
			value += 1 + rng.IntN(9)
			switch c.Name {
			case "runs":
				next.text = fmt.Sprint(next.row / 300)
			case "unique":
				next.text = fmt.Sprintf("a long prefix\x00%x", next.row)
			case "constant":
				next.text = "k"
			case "empty":
			default:
				if value%8 > 0 {
					next.text = fmt.Sprint("v", value)
				}
			}
			if c.Form == table.Sparse {
				next.text = fmt.Sprint("s", value)
				if values > 0 {
					next.value = float64(rng.IntN(values)-1) / 3
					c.Values = append(c.Values, next.value)
				}
			}
			c.Cells = append(c.Cells, b.AddText([]byte(next.text)))
			if maxCells > 0 {
				c.Rows = append(c.Rows, uint32(row))
			}
			if next.text != "" {
				s.cells[c.Name] = append(s.cells[c.Name], next)
			}
		}
	}
}

type replay struct {
	batches []*table.Batch
	next    atomic.Int64
}

func (r *replay) Next(b *table.Batch) error {
	index := int(r.next.Add(1) - 1)
	if index >= len(r.batches) {
		return io.EOF
	}
	*b = *r.batches[index]
	b.Index, b.Text, b.Columns = index, slices.Clone(b.Text), slices.Clone(b.Columns)
	for i := range b.Columns {
		c := &b.Columns[i]
		c.Cells, c.Rows, c.Values = slices.Clone(c.Cells), slices.Clone(c.Rows), slices.Clone(c.Values)
	}
	b.Pad()
	return nil
}

func newPool(t testing.TB, size int) *parallel.Pool {
	c := parallel.NewPool(size)
	t.Cleanup(c.Close)
	return c
}

const plenty = 1 << 40

// imported keeps rows and dictionaries within memory bytes each.
func imported(t testing.TB, batches []*table.Batch, workers int, memory int64) *colstore.Dataset {
	t.Helper()
	pool := spill.NewPool(memory)
	t.Cleanup(pool.Close)
	options := colstore.ImportOptions{Workers: workers, Pool: pool, DictionaryMemory: memory}
	set, err := colstore.Import(t.Context(), &replay{batches: batches}, options)
	testenv.Must(t, err)
	return set
}

func written(t testing.TB, set *colstore.Dataset, workers int) []byte {
	t.Helper()
	var file bytes.Buffer
	sizes, err := set.Write(t.Context(), newPool(t, workers), &file)
	if err != nil || sizes.Bytes != int64(file.Len()) {
		t.Fatalf("wrote %d bytes and reported %d: %v", file.Len(), sizes.Bytes, err)
	}
	return file.Bytes()
}

// only wants the cells of one column.
func only(name string) func(table.Field) bool {
	return func(f table.Field) bool { return f.Name == name }
}

func opened(t testing.TB, file []byte) *colstore.Dataset {
	t.Helper()
	set, err := colstore.Open("rows.store", bytes.NewReader(file), int64(len(file)), nil)
	testenv.Must(t, err)
	return set
}

func load(t testing.TB, set *colstore.Dataset, columns ...int) {
	t.Helper()
	testenv.Must(t, set.Load(t.Context(), newPool(t, 1), comm.Alone(), columns))
}

// readBack returns the cells that a loaded dataset's Source yields.
func readBack(t testing.TB, set *colstore.Dataset) (map[string][]cell, int) {
	t.Helper()
	cells, rows := map[string][]cell{}, 0
	err := table.Each(t.Context(), set.Source(set.Columns()), 1, func(_ int, b *table.Batch) error {
		for _, c := range b.Columns {
			for row, cursor := 0, 0; row < b.Rows; row++ {
				for i, to := c.CellsOf(row, &cursor); i < to; i++ {
					if text := b.Cell(c.Cells[i]); len(text) > 0 {
						cells[c.Name] = append(cells[c.Name], cell{rows + row, string(text), c.Values.At(i)})
					}
				}
			}
		}
		rows += b.Rows
		return nil
	}, nil)
	testenv.Must(t, err)
	return cells, rows
}

func (s *sample) check(t *testing.T, set *colstore.Dataset) {
	t.Helper()
	load(t, set, set.Columns()...)
	cells, rows := readBack(t, set)
	if rows != s.rows || set.Rows() != int64(rows) {
		t.Errorf("%d rows read and %d counted, want %d", rows, set.Rows(), s.rows)
	}
	for _, f := range fields {
		if !slices.Equal(cells[f.Name], s.cells[f.Name]) {
			t.Errorf("column %s has other cells: %d, want %d", f.Name, len(cells[f.Name]), len(s.cells[f.Name]))
		}
		if i := set.Column(f.Name); i >= 0 && (set.Fields[i].Form != f.Form || set.Fields[i].Role != f.Role) {
			t.Errorf("the field is %v, want %v", set.Fields[i], f)
		}
	}
	s.checkDictionaries(t, set)
}

func (s *sample) checkDictionaries(t *testing.T, set *colstore.Dataset) {
	t.Helper()
	for i, f := range set.Fields {
		counts, values := map[string]int64{"": 0}, set.Values(i)
		for _, c := range s.cells[f.Name] {
			counts[c.text]++
		}
		if values.Len() != len(counts) || len(values.At(0)) > 0 {
			t.Fatalf("column %s has %d values from %q, want %d", f.Name, values.Len(), values.At(0), len(counts))
		}
		for id, count := range values.Counts {
			ordered := id < 2 || values.Counts[id-1] > count ||
				values.Counts[id-1] == count && bytes.Compare(values.At(id-1), values.At(id)) < 0
			if want := counts[string(values.At(id))]; count != want || !ordered {
				t.Fatalf("column %s: value %d, %q, has the count %d, want %d; in order: %v",
					f.Name, id, values.At(id), count, want, ordered)
			}
		}
	}
}

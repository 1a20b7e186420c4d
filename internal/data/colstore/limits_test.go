package colstore_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

// claims describes a store whose columns are lists, and whose groups have one row.
type claims struct {
	columns, groups int
	values, size    int // of each dictionary, as the index has them
	cells           int // in the first column of the first group
	dictionary      []byte
	ids             []byte // of those cells, encoded
	version         uint16
}

func (c claims) file() []byte {
	var file bytes.Buffer
	var index, chunk, packed container.Encoder
	var fields []string
	for i := range c.columns {
		fields = append(fields, fmt.Sprintf(`{"name":"c%d","form":2}`, i))
	}
	out := container.NewWriter(&file, container.Store, c.version)
	index.Bytes([]byte(`{"naming":1,"fields":[` + strings.Join(fields, ",") + `]}`))
	for range c.columns {
		index.Int(c.values)
		index.Int(c.size)
		index.Ref(out.Section(c.dictionary))
		index.Int(0)
	}
	chunk.Int(c.cells)
	chunk.Data = append(chunk.Data, 1, 0)
	chunk.Data = slices.Concat(chunk.Data, c.ids, single(0)) // and the gaps between rows
	index.Int(c.groups)
	index.Data = append(index.Data, 1, 1, 0)
	index.Ref(out.Section(chunk.Data))
	packed.Packed(append(index.Data, bytes.Repeat([]byte{1, 0}, c.groups-1)...))
	_, _ = out.Close(packed.Data)
	return file.Bytes()
}

// single returns a sequence of one small integer, as a run.
func single(value byte) []byte { return []byte{1, 0, 1, value, 0, 0, 1, 0, 0} }

// constantBlocks returns a sequence that states so many runs, and has 2²⁶ ones in blocks of one symbol.
func constantBlocks(runs int) []byte {
	var e container.Encoder
	e.Int(runs)
	return append(e.Data, bytes.Repeat([]byte{2, 1, 1, 0}, 1<<10)...)
}

func dictionaryOf(values int, text string) []byte {
	c := dict.Counted{Counts: slices.Repeat([]int64{1}, values)}
	c.Append(nil)
	for range values - 1 {
		c.Append([]byte(text))
	}
	c.Counts[0] = 0
	var e container.Encoder
	c.Encode(&e)
	return e.Data
}

func TestCountsClaimNoMoreThanTheFileJustifies(t *testing.T) {
	workers := newPool(t, 1)
	for name, forge := range map[string]func(*claims){
		"nothing":            func(*claims) {},
		"cells":              func(c *claims) { c.cells = 1 << 27 },
		"cells without runs": func(c *claims) { c.cells, c.ids = 1<<26, constantBlocks(0) },
		"runs":               func(c *claims) { c.cells, c.ids = 1<<26, constantBlocks(1<<26) },
		"the size of text":   func(c *claims) { c.size = 1 << 32 },
		"groups and columns": func(c *claims) { c.columns, c.groups = 100, 100_000 },
		"values":             func(c *claims) { c.values, c.size, c.dictionary = 1<<20, 1<<30, dictionaryOf(1<<20, "a") },
		"text":               func(c *claims) { c.size, c.dictionary = 1<<25+32, dictionaryOf(2, strings.Repeat("a", 1<<25)) },
		"unlisted values":    func(c *claims) { c.dictionary = dictionaryOf(1<<20, "a") },
		"unlisted text":      func(c *claims) { c.dictionary = dictionaryOf(2, strings.Repeat("a", 1<<24)) },
	} {
		for version := uint16(1); version <= 2; version++ {
			if name == "text" && version == 1 { // which its writer would have left so
				continue
			}
			c := claims{columns: 1, groups: 1, values: 2, size: 33, cells: 1, dictionary: dictionaryOf(2, "a")}
			c.ids, c.version = single(1), version
			forge(&c)
			var err error
			file := c.file()
			allocated := testenv.Allocated(func() { _, err = verify(t.Context(), workers, bytes.NewReader(file), len(file)) })
			if allocated > 1<<20+1024*len(file) || errors.Is(err, container.ErrDamaged) == (name == "nothing") {
				t.Errorf("with %s forged in version %d, %d bytes took %d: %v", name, version, len(file), allocated, err)
			}
		}
	}
}

func TestAStoreOfRepetitiveTextIsPaddedAndOpens(t *testing.T) {
	const length = 24 << 20
	b := &table.Batch{Rows: 1, Naming: table.ByKey}
	b.AddColumn(table.Field{Name: "note"})
	b.Columns[0].Cells = []table.Span{b.AddText(bytes.Repeat([]byte("a"), length))}
	b.Pad()
	file := written(t, imported(t, []*table.Batch{b}, 1, plenty), 1)
	set, err := verify(t.Context(), newPool(t, 1), bytes.NewReader(file), len(file))
	testenv.Must(t, err)
	if got := len(set.Values(0).At(1)); got != length || len(file) > length/1024 {
		t.Errorf("%d bytes of text in %d", got, len(file))
	}
}

func TestAStoreOfLongRunsIsPaddedAndOpens(t *testing.T) {
	const cells = 5 << 20
	b := &table.Batch{Rows: 1, Naming: table.ByKey}
	b.AddColumn(table.Field{Name: "zeros", Form: table.List})
	c := &b.Columns[0]
	c.Cells, c.Rows = slices.Repeat([]table.Span{b.AddText([]byte("0"))}, cells), make([]uint32, cells)
	b.Pad()
	file := written(t, imported(t, []*table.Batch{b}, 1, plenty), 1)
	set, err := verify(t.Context(), newPool(t, 1), bytes.NewReader(file), len(file))
	testenv.Must(t, err)
	if got := set.Values(0).Counts[1]; got != cells || len(file) > cells/1024 {
		t.Errorf("%d cells in %d bytes", got, len(file))
	}

	// Format version 1 had no padding.
	usual := *colstore.FreeCells
	*colstore.FreeCells = cells
	file = written(t, imported(t, []*table.Batch{b}, 1, plenty), 1)
	*colstore.FreeCells = usual
	for version, opens := range map[byte]bool{1: true, 2: false} {
		file[len("COVEY")+1] = version
		if _, err := verify(t.Context(), newPool(t, 1), bytes.NewReader(file), len(file)); (err == nil) != opens {
			t.Errorf("without padding, version %d: %v", version, err)
		}
	}
}

package colstore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// ImportOptions says what an import may use.
type ImportOptions struct {
	Workers int
	Pool    *spill.Pool // holds the cells
	// DictionaryMemory is what the growing dictionaries may take, in bytes. A goroutine that
	// exceeds its share puts its dictionaries in the pool and starts new ones.
	DictionaryMemory int64
	Want             func(f table.Field) bool // nil keeps the cells of every column
	// Derived is for columns made from another dataset, a batch from each group: every batch stays
	// a group, and a list keeps each value once a row.
	Derived bool
	// Within is set if several batches may make up such a group. It has those of the other dataset.
	Within []Group
	// Untyped keeps every cell as text.
	Untyped bool
	// RequireColumns, unless nil, is asked from any goroutine whether so many columns may take so many bytes.
	RequireColumns func(columns int, bytes int64) error
}

// Import reads src to its end.
func Import(ctx context.Context, src table.Source, o ImportOptions) (*Dataset, error) {
	importers := make([]importer, o.Workers)
	err := table.Each(ctx, src, o.Workers, func(worker int, b *table.Batch) error {
		return importers[worker].add(b, &o)
	}, nil)
	if err != nil {
		return nil, err
	}
	var sealing sync.WaitGroup
	var pool *spill.Pool
	if slices.ContainsFunc(importers, func(m importer) bool { return m.spilled }) {
		pool = o.Pool // memory is short
	}
	faults := make([]error, len(importers))
	for i := range importers {
		sealing.Go(func() { faults[i] = importers[i].seal(pool) })
	}
	sealing.Wait()
	if err := cmp.Or(faults...); err != nil {
		return nil, err
	}
	var batches []imported
	for i := range importers {
		batches = append(batches, importers[i].batches...)
	}
	slices.SortFunc(batches, func(a, b imported) int { return cmp.Compare(a.index, b.index) })
	var pieces []*piece
	var skipped table.Skipped
	for _, b := range batches {
		skipped.Merge(b.skipped)
		if b.piece != nil {
			pieces = append(pieces, b.piece)
		}
	}
	for i, group, rows := 0, 0, 0; o.Within != nil && i < len(pieces); i++ {
		pieces[i].joins = rows > 0
		if rows += pieces[i].rows; rows == o.Within[group].Rows {
			group, rows = group+1, 0
		}
	}
	d, err := assemble(pieces, !o.Derived)
	d.Skipped = skipped
	return d, err
}

type imported struct {
	index   int
	piece   *piece // nil without rows
	skipped table.Skipped
}

// importer is one goroutine's share of an import.
type importer struct {
	batches []imported
	part    *part
	columns []*columnBuilder // of the part; nil where not wanted
	byName  map[string]int
	size    int64 // of the columns
	spilled bool  // an earlier part is in the pool
	ids     []uint32
	ends    []uint32
	latest  []uint32 // by the low bits of an id, the last cell that had them
	buffer  []byte
	typer   typer
}

type columnBuilder struct {
	index  dict.Index
	latest []uint32 // by id, the cell where it may have been last
}

// size counts the values' text twice, as sealing copies it.
func (g *columnBuilder) size() int64 {
	return g.index.Size() + int64(g.index.TextSize()) + 4*int64(cap(g.latest))
}

// mayRepeat reports whether a row may have one of m.ids twice. It is seldom wrong about short rows.
func (m *importer) mayRepeat(rows []uint32) bool {
	const places, longRow = 1 << 13, 128
	if m.latest == nil {
		m.latest = make([]uint32, places)
	}
	latest, ids := (*[places]uint32)(m.latest), m.ids[:len(rows)]
	for i, id := range ids {
		before := int(latest[id%places])
		latest[id%places] = uint32(i)
		if before >= i || rows[before] != rows[i] {
			continue
		}
		for j := before; j >= 0 && rows[j] == rows[i]; j-- {
			if ids[j] == id || i-j > longRow {
				return true
			}
		}
	}
	return false
}

// mergeRepeats leaves one cell for each id in a row, and returns the ids. Values add up.
func (g *columnBuilder) mergeRepeats(ids []uint32, c *table.Column) []uint32 {
	if len(g.latest) < g.index.Len() {
		g.latest = make([]uint32, 2*g.index.Len())
	}
	kept := uint32(0)
	for i, id := range ids {
		if at := g.latest[id]; at < kept && ids[at] == id && c.Rows[at] == c.Rows[i] {
			for c.Form == table.Sparse && len(c.Values) < len(ids) {
				c.Values = append(c.Values, 1)
			}
			if len(c.Values) > 0 {
				c.Values[at] = max(-math.MaxFloat64, min(c.Values[at]+c.Values[i], math.MaxFloat64))
			}
			g.index.Discount(id)
			continue
		}
		if len(c.Values) > 0 {
			c.Values[kept] = c.Values[i]
		}
		g.latest[id] = kept
		ids[kept] = id
		c.Rows[kept] = c.Rows[i]
		kept++
	}
	c.Rows, c.Values = c.Rows[:kept], c.Values[:min(int(kept), len(c.Values))]
	return ids[:kept]
}

func (m *importer) add(b *table.Batch, o *ImportOptions) error {
	m.batches = append(m.batches, imported{index: b.Index, skipped: b.Skipped})
	if b.Rows == 0 {
		return nil
	}
	if m.part == nil {
		if err := o.requireColumns(b); err != nil {
			return err
		}
		m.part, m.columns, m.byName, m.size = new(part), nil, map[string]int{}, 0
	}
	p := &piece{part: m.part, rows: b.Rows, naming: b.Naming, origin: b.Origin, chunks: make([]chunk, len(b.Columns))}
	p.origin.Lines = slices.Clone(b.Origin.Lines)
	plain, ends := make([]plainCells, len(b.Columns)), make([]int, len(b.Columns)+1)
	m.buffer = m.buffer[:0]
	m.typer.wide = len(b.Columns) > max(b.Rows, sampleSize)
	cells := 0
	for i := range b.Columns {
		c := &b.Columns[i]
		p.chunks[i].column = m.column(i, c.Field, o.Want)
		if g := m.columns[p.chunks[i].column]; g != nil {
			plain[i] = m.encode(g, c, b.Text, o)
			p.chunks[i].cells = &plain[i]
		}
		ends[i+1] = len(m.buffer)
		cells += len(c.Cells)
		if c.Form == table.Sparse { // with its row and value, such a cell takes four times the scratch
			cells += 3 * len(c.Cells)
		}
	}
	p.size = max(len(b.Text), cells*cellSize, proseSize*(len(b.Text)-cells*longCell))
	blob, err := o.Pool.Put(m.buffer)
	if err != nil {
		return err
	}
	for i := range plain {
		plain[i].blob = blob.Slice(ends[i], ends[i+1])
	}
	m.batches[len(m.batches)-1].piece = p
	if m.size > o.DictionaryMemory/int64(o.Workers) {
		m.spilled = true
		return m.seal(o.Pool)
	}
	return nil
}

// requireColumns refuses a table that is too wide to load, before all of it is read.
func (o *ImportOptions) requireColumns(b *table.Batch) error {
	if o.RequireColumns == nil {
		return nil
	}
	wanted := 0
	for i := range b.Columns {
		if o.Want == nil || o.Want(b.Columns[i].Field) {
			wanted++
		}
	}
	return o.RequireColumns(wanted, int64(wanted)*columnCost(b.Naming))
}

// column returns the part's index of a field, which is usually its index in the batch.
func (m *importer) column(guess int, f table.Field, want func(table.Field) bool) int {
	i, known := guess, guess < len(m.part.fields) && m.part.fields[guess].Name == f.Name
	if !known {
		i, known = m.byName[f.Name]
	}
	if !known {
		i = len(m.columns)
		m.byName[f.Name] = i
		m.part.fields = append(m.part.fields, f)
		m.columns = append(m.columns, nil)
		if want == nil || want(f) {
			m.columns[i] = new(columnBuilder)
			m.columns[i].index.Add(nil)
		}
	}
	m.part.fields[i].Widen(f)
	return i
}

// encode numbers a column's cells and appends them to the buffer as plainCells describes.
func (m *importer) encode(g *columnBuilder, c *table.Column, text []byte, o *ImportOptions) plainCells {
	m.size -= g.size()
	m.ids = slices.Grow(m.ids[:0], len(c.Cells))[:len(c.Cells)]
	mayType := !o.Derived && !o.Untyped && (c.Form == table.Single || c.Form == table.List)
	if c.Typed() {
		m.typer.fromValues(&g.index, m.ids, c, text, mayType)
	} else if !mayType || !m.typer.fromText(&g.index, m.ids, c, text) {
		g.index.Count(m.ids, text, c.Cells)
	}
	if len(c.Rows) > 0 && (c.Form == table.Sparse || c.Form == table.List && o.Derived && !o.Untyped) {
		if m.mayRepeat(c.Rows) {
			m.ids = g.mergeRepeats(m.ids, c)
		}
	}
	m.size += g.size()

	p := plainCells{cells: len(m.ids), withRows: len(c.Rows) > 0, withValues: len(c.Values) > 0}
	m.buffer = append(m.buffer, kernel.View[byte](c.Values)...)
	if p.withRows && len(c.Rows) > longRows*int(c.Rows[len(c.Rows)-1]+1) {
		m.ends = append(m.ends[:0], make([]uint32, c.Rows[len(c.Rows)-1]+1)...)
		kernel.RowEnds(m.ends, c.Rows)
		p.rowEnds = uint16(len(m.ends))
		m.buffer = appendNarrow[uint32](m.buffer, m.ends)
	} else if p.withRows {
		m.buffer = appendNarrow[uint16](m.buffer, c.Rows)
	}
	switch n := g.index.Len(); {
	case n <= 1<<8:
		p.width = 1
		m.buffer = appendNarrow[uint8](m.buffer, m.ids)
	case n <= 1<<16:
		p.width = 2
		m.buffer = appendNarrow[uint16](m.buffer, m.ids)
	default:
		p.width = 4
		m.buffer = appendNarrow[uint32](m.buffer, m.ids)
	}
	return p
}

// seal ends the current part. Its dictionaries move to the pool, if there is one.
func (m *importer) seal(pool *spill.Pool) error {
	if m.part == nil {
		return nil
	}
	m.part.dictionaries = make([]dictionary, len(m.columns))
	for i, g := range m.columns {
		if g == nil {
			continue
		}
		values := g.index.Counted()
		d := &m.part.dictionaries[i]
		d.values, d.size = values.Len(), values.Size()
		if pool == nil {
			d.load = func(*spill.Pager) (*dict.Counted, error) { return values, nil }
			d.forget = func() { values = nil }
			continue
		}
		var e container.Encoder
		values.Encode(&e)
		blob, err := pool.Put(e.Data)
		if err != nil {
			return err
		}
		d.load = func(pager *spill.Pager) (*dict.Counted, error) {
			payload, err := blob.Bytes(new([]byte))
			if err != nil {
				return nil, err
			}
			return dict.DecodeCounted(payload, dict.NoLimit, pager)
		}
	}
	m.part, m.columns = nil, nil
	return nil
}

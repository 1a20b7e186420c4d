package store

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/covey-ml/covey/internal/comm"
	"github.com/covey-ml/covey/internal/crew"
	"github.com/covey-ml/covey/internal/dict"
	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/table"
)

// A store is one file in the envelope of package frame, with a section for each column's
// dictionary and one for each column of each group. Its index:
//
//	header as JSON | for each column: values, their size in memory, section
//	| groups | for each group: rows, chunks, for each chunk: column, section
const version = 1

type header struct {
	Fields  []table.Field   `json:"fields"`
	Naming  table.Naming    `json:"naming"`
	Reading json.RawMessage `json:"reading,omitempty"`
}

// Sizes are the bytes of a store file.
type Sizes struct {
	Bytes           int64 `json:"bytes"`
	DictionaryBytes int64 `json:"dictionary_bytes"`
}

// Columns returns the index of every column.
func (d *Dataset) Columns() []int {
	all := make([]int, len(d.Fields))
	for i := range all {
		all[i] = i
	}
	return all
}

// Write writes the dataset as a store file.
func (d *Dataset) Write(ctx context.Context, workers *crew.Crew, w io.Writer) (sizes Sizes, err error) {
	if err := d.Load(ctx, workers, comm.Alone(), d.Columns()); err != nil {
		return sizes, err
	}
	meta, err := json.Marshal(header{d.Fields, d.Naming, d.Reading})
	if err != nil {
		return sizes, err
	}
	out := frame.NewWriter(w, frame.Store, version)
	var index frame.Encoder
	index.Bytes(meta)
	dictionaries := make([]frame.Encoder, len(d.Fields))
	workers.Each(len(d.Fields), func(_, i int) { d.Values(i).Encode(&dictionaries[i]) })
	for i, e := range dictionaries {
		index.Int(d.Values(i).Len())
		index.Int(int(d.Values(i).Content()))
		index.Ref(out.Section(e.Data))
		sizes.DictionaryBytes += int64(len(e.Data))
	}
	index.Int(len(d.Groups))
	if err := d.writeGroups(ctx, workers, out, &index); err != nil {
		return sizes, err
	}
	var packed frame.Encoder
	packed.Packed(index.Data)
	sizes.Bytes, err = out.Close(packed.Data)
	return sizes, err
}

// encodedGroup holds the chunks of a group end to end.
type encodedGroup struct {
	frame.Encoder
	columns, ends []int
}

// writeGroups encodes a few groups at a time while it writes those encoded before.
func (d *Dataset) writeGroups(ctx context.Context, workers *crew.Crew, out *frame.Writer, index *frame.Encoder) error {
	window := 4 * workers.Size()
	encoding, writing := make([]encodedGroup, window), make([]encodedGroup, window)
	encoders, chunks := make([]chunkEncoder, workers.Size()), make([]Chunk, workers.Size())
	for first := 0; first < len(d.Groups)+window; first += window {
		err := workers.Try(ctx, 1+max(0, min(window, len(d.Groups)-first)), func(worker, i int) error {
			if i > 0 {
				return d.encodeGroup(first+i-1, &encoding[i-1], &encoders[worker], &chunks[worker])
			}
			for g := max(0, first-window); g < min(first, len(d.Groups)); g++ {
				writing[g%window].write(d.Groups[g].Rows, out, index)
			}
			return out.Err()
		})
		if err != nil {
			return err
		}
		encoding, writing = writing, encoding
	}
	return nil
}

func (d *Dataset) encodeGroup(group int, into *encodedGroup, encoder *chunkEncoder, c *Chunk) error {
	into.Data, into.columns, into.ends = into.Data[:0], into.columns[:0], into.ends[:0]
	g := &d.Groups[group]
	for column := range g.columns() {
		if err := d.Reader(column).Read(group, c); err != nil {
			return err
		}
		if len(c.IDs) > 0 {
			encoder.encode(&into.Encoder, c, g.Rows)
			into.columns, into.ends = append(into.columns, column), append(into.ends, len(into.Data))
		}
	}
	return nil
}

func (g *encodedGroup) write(rows int, out *frame.Writer, index *frame.Encoder) {
	index.Int(rows)
	index.Int(len(g.columns))
	start := 0
	for i, column := range g.columns {
		index.Int(column)
		index.Ref(out.Section(g.Data[start:g.ends[i]]))
		start = g.ends[i]
	}
}

type file struct {
	path   string
	reader *frame.Reader
}

func (f *file) named(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

func (f *file) section(ref frame.Ref, buffer []byte) ([]byte, error) {
	payload, err := f.reader.Section(ref, buffer)
	return payload, f.named(err)
}

// Open reads a store's index. Columns are read from r when they are used, and only those that
// want (if not nil) accepts can be.
func Open(path string, r io.ReaderAt, size int64, want func(table.Field) bool) (*Dataset, error) {
	reader, packed, err := frame.Open(r, size, frame.Store, version)
	f := &file{path, reader}
	if err != nil {
		return nil, f.named(err)
	}
	index := frame.NewDecoder(frame.NewDecoder(packed).Packed())
	var h header
	index.Require(json.Unmarshal(index.Bytes(), &h) == nil)
	p := &part{fields: h.Fields, dictionaries: make([]dictionary, len(h.Fields))}
	for i := range p.dictionaries {
		p.dictionaries[i] = f.dictionary(index)
	}
	pieces := f.pieces(index, p, h.Naming, want)
	if index.Err() != nil {
		return nil, f.named(index.Err())
	}
	d, err := assemble(pieces, false)
	if d.Reading = h.Reading; len(d.Fields) != len(h.Fields) {
		err = f.named(frame.ErrDamaged)
	}
	return d, err
}

func (f *file) dictionary(index *frame.Decoder) dictionary {
	values, size, ref := index.Int(math.MaxInt32), index.Int(1<<50), index.Ref()
	return dictionary{ordered: true, values: values, size: int64(size), load: func() (*dict.Counted, error) {
		payload, err := f.section(ref, nil)
		if err != nil {
			return nil, err
		}
		c, err := dict.DecodeCounted(payload)
		if err == nil && c.Len() != values {
			err = frame.ErrDamaged
		}
		return c, f.named(err)
	}}
}

// pieces reads the groups of the index. The first lists every column, to fix their order, and
// so does every one of a table with fixed columns.
func (f *file) pieces(index *frame.Decoder, p *part, naming table.Naming, want func(table.Field) bool) []*piece {
	wanted := make([]bool, len(p.fields))
	for i, field := range p.fields {
		wanted[i] = want == nil || want(field)
	}
	pieces := make([]*piece, index.Int(index.Len()))
	firstRow := int64(1)
	for g := range pieces {
		next := &piece{part: p, rows: index.Int(table.MaxRows), size: groupSize, naming: naming}
		next.origin = table.Origin{Path: f.path, Unit: "row", First: firstRow}
		if !index.Require(next.rows > 0) {
			return nil
		}
		add := func(column int, cells cellReader) {
			if !wanted[column] {
				cells = nil
			}
			next.chunks = append(next.chunks, chunk{column, cells})
		}
		addEmpty := func(upTo int) {
			for (g == 0 || naming != table.ByKey) && len(next.chunks) < upTo {
				add(len(next.chunks), &plainCells{})
			}
		}
		last := -1
		for range index.Int(len(p.fields)) {
			column, ref := index.Int(len(p.fields)-1), index.Ref()
			if !index.Require(column > last) {
				return nil
			}
			addEmpty(column)
			add(column, &codedCells{f, ref, p.dictionaries[column].values, p.fields[column].Form.Many()})
			last = column
		}
		addEmpty(len(p.fields))
		pieces[g], firstRow = next, firstRow+int64(next.rows)
	}
	return pieces
}

package colstore

import (
	"context"
	"encoding/json"
	"io"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// A store is one file in the format of package container, with a section for each column's
// dictionary and one for each column of each group. Its index:
//
//	header as JSON | for each column: values, their size in memory, section, guesses
//	| groups | for each group: rows, chunks, for each chunk: column, section
//	guesses = how many [, leader, section]       0 unless the column follows another
//
// A last section that nothing refers to may pad the file: see limits. Version 1 has no typed cells.
const version = 2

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
func (d *Dataset) Write(ctx context.Context, workers *parallel.Pool, w io.Writer) (sizes Sizes, err error) {
	if err := d.Load(ctx, workers, comm.Alone(), d.Columns()); err != nil {
		return sizes, err
	}
	meta, err := json.Marshal(header{d.Fields, d.Naming, d.Reading})
	if err != nil {
		return sizes, err
	}
	leaders, err := d.findLeaders(ctx, workers)
	if err != nil {
		return sizes, err
	}
	out := container.NewWriter(w, container.Store, version)
	var index container.Encoder
	index.Bytes(meta)
	needs := limits{slots: slots(len(d.Groups), len(d.Fields), d.Naming), pixels: pixels(d.Fields)}
	dictionaries := make([]container.Encoder, len(d.Fields))
	workers.For(len(d.Fields), func(_, i int) { d.Values(i).Encode(&dictionaries[i]) })
	for i, e := range dictionaries {
		needs.values += d.Values(i).Len()
		needs.text += int(d.Values(i).Content())
		index.Int(d.Values(i).Len())
		index.Int(int(d.Values(i).Content()))
		index.Ref(out.Section(e.Data))
		sizes.DictionaryBytes += int64(len(e.Data))
		index.Int(len(leaders[i].guesses))
		if leaders[i].guesses != nil {
			var guesses container.Encoder
			new(intEncoder).encode(&guesses, leaders[i].guesses)
			index.Int(leaders[i].leader)
			index.Ref(out.Section(guesses.Data))
		}
	}
	index.Int(len(d.Groups))
	if needs.cells, err = d.writeGroups(ctx, workers, leaders, out, &index); err != nil {
		return sizes, err
	}
	if lacking := needs.leastSize() - out.Size(); lacking > 0 {
		out.Section(make([]byte, lacking))
	}
	var packed container.Encoder
	packed.Packed(index.Data)
	sizes.Bytes, err = out.Close(packed.Data)
	return sizes, err
}

// encodedGroup holds the chunks of a group end to end.
type encodedGroup struct {
	container.Encoder
	columns, ends []int
}

// writeGroups encodes a few groups at a time while it writes those encoded before. It returns the most
// cells that a chunk has.
func (d *Dataset) writeGroups(ctx context.Context, workers *parallel.Pool, leaders []following,
	out *container.Writer, index *container.Encoder) (cells int, _ error) {
	window := 4 * workers.Size()
	encoding, writing := make([]encodedGroup, window), make([]encodedGroup, window)
	encoders := make([]chunkEncoder, workers.Size())
	for first := 0; first < len(d.Groups)+window; first += window {
		err := workers.ForErr(ctx, 1+max(0, min(window, len(d.Groups)-first)), func(worker, i int) error {
			if i > 0 {
				return d.encodeGroup(first+i-1, &encoding[i-1], &encoders[worker], leaders)
			}
			for g := max(0, first-window); g < min(first, len(d.Groups)); g++ {
				writing[g%window].write(d.Groups[g].Rows, out, index)
			}
			return out.Err()
		})
		if err != nil {
			return 0, err
		}
		encoding, writing = writing, encoding
	}
	for i := range encoders {
		cells = max(cells, encoders[i].most)
	}
	return cells, nil
}

func (d *Dataset) encodeGroup(group int, into *encodedGroup, encoder *chunkEncoder, leaders []following) error {
	into.Data, into.columns, into.ends = into.Data[:0], into.columns[:0], into.ends[:0]
	for column := range d.Groups[group].columns() {
		start := len(into.Data)
		if err := encoder.encodeColumn(&into.Encoder, d, group, column, leaders[column]); err != nil {
			return err
		}
		if len(into.Data) > start {
			into.columns, into.ends = append(into.columns, column), append(into.ends, len(into.Data))
		}
	}
	return nil
}

func (g *encodedGroup) write(rows int, out *container.Writer, index *container.Encoder) {
	index.Int(rows)
	index.Int(len(g.columns))
	start := 0
	for i, column := range g.columns {
		index.Int(column)
		index.Ref(out.Section(g.Data[start:g.ends[i]]))
		start = g.ends[i]
	}
}

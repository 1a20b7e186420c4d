package colstore

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

type file struct {
	path      string
	reader    *container.Reader
	limits    limits
	followers []follower // by column
}

// follower is a following whose guesses are read when they are first used. Its size is their number.
type follower struct {
	size, leader int
	guesses      func() ([]uint32, error)
}

func (f *file) named(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

func (f *file) section(ref container.Ref, buffer []byte) ([]byte, error) {
	payload, err := f.reader.Section(ref, buffer)
	return payload, f.named(err)
}

// Open reads a store's index. Columns are read from r when they are used, and only those that
// want (if not nil) accepts can be.
func Open(path string, r io.ReaderAt, size int64, want func(table.Field) bool) (*Dataset, error) {
	reader, packed, err := container.Open(r, size, container.Store, version)
	f := &file{path: path, reader: reader}
	if err != nil {
		return nil, f.named(err)
	}
	f.limits = limitsOf(size, reader.Version())
	index := container.NewDecoder(container.NewDecoder(packed).Header())
	var h header
	if !index.Require(json.Unmarshal(index.Bytes(), &h) == nil && h.fits(size) && pixels(h.Fields) <= f.limits.pixels) {
		return nil, f.named(index.Err())
	}
	p, left := &part{stored: true, fields: h.Fields, dictionaries: make([]dictionary, len(h.Fields))}, f.limits
	for i := range p.dictionaries {
		p.dictionaries[i] = f.dictionary(index, left)
		left.values -= p.dictionaries[i].values
		left.text -= int(p.dictionaries[i].size)
		f.followers = append(f.followers, f.follower(index, len(h.Fields)))
		p.dictionaries[i].size += 4 * int64(f.followers[i].size)
	}
	pieces := f.pieces(index, p, h.Naming, want)
	if index.Err() != nil {
		return nil, f.named(index.Err())
	}
	d, err := assemble(pieces, false)
	d.Reading = h.Reading
	if len(d.Fields) != len(h.Fields) {
		err = f.named(container.ErrDamaged)
	}
	return d, err
}

// fits reports whether a store of some size could have the header.
func (h *header) fits(size int64) bool {
	const sectionSize = 4 // at least, and each column has one
	impossible := func(f table.Field) bool {
		return f.Role > table.Tag || f.Form > table.Sparse || table.Pixels(f.Shape) == 0
	}
	return h.Naming <= table.ByKey && int64(len(h.Fields)) <= size/sectionSize &&
		!slices.ContainsFunc(h.Fields, impossible)
}

// dictionary reads the entry of one within some limits. Loading it takes no more than the entry says.
func (f *file) dictionary(index *container.Decoder, most limits) dictionary {
	values, size, ref := index.Int(min(most.values, math.MaxInt32)), index.Int(most.text), index.Ref()
	index.Require(int64(size) <= dict.MostContent(values, ref.Size))
	limit := dict.Limit{Strings: values, Text: size - dict.ValueSize*values}
	return dictionary{ordered: true, values: values, size: int64(size), load: func(pager *spill.Pager) (*dict.Counted, error) {
		payload, err := f.section(ref, nil)
		if err != nil {
			return nil, err
		}
		c, err := dict.DecodeCounted(payload, limit, pager)
		if err == nil && c.Len() != values {
			err = container.ErrDamaged
		}
		return c, f.named(err)
	}}
}

func (f *file) follower(index *container.Decoder, columns int) follower {
	size := index.Int(math.MaxInt32)
	if size == 0 {
		return follower{}
	}
	leader, ref := index.Int(columns-1), index.Ref()
	return follower{size, leader, sync.OnceValues(func() ([]uint32, error) {
		payload, err := f.section(ref, nil)
		if err != nil {
			return nil, err
		}
		d, guesses := container.NewDecoder(payload), make([]uint32, size)
		new(intDecoder).decode(d, guesses)
		return guesses, f.named(d.Err())
	})}
}

// pieces reads the groups of the index. The first lists every column, to fix their order, and
// so does every one of a table with fixed columns.
func (f *file) pieces(index *container.Decoder, p *part, naming table.Naming, want func(table.Field) bool) []*piece {
	wanted := make([]bool, len(p.fields))
	for i, field := range p.fields {
		wanted[i] = want == nil || want(field)
	}
	pieces := make([]*piece, index.Int(min(index.Len(), f.limits.slots/slots(1, len(p.fields), naming))))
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
		last, coded := -1, map[int]*codedCells{}
		for range index.Int(len(p.fields)) {
			column, ref := index.Int(len(p.fields)-1), index.Ref()
			if !index.Require(column > last) {
				return nil
			}
			addEmpty(column)
			distinct, many := p.dictionaries[column].values, p.fields[column].Form.Many()
			coded[column] = &codedCells{file: f, ref: ref, distinct: distinct, many: many}
			add(column, coded[column])
			last = column
		}
		for column, cells := range coded {
			follower := f.followers[column]
			if follower.size > 0 && index.Require(follower.size <= 1+p.dictionaries[follower.leader].values) {
				cells.leader, cells.guesses = coded[follower.leader], follower.guesses
			}
		}
		addEmpty(len(p.fields))
		pieces[g] = next
		firstRow += int64(next.rows)
	}
	return pieces
}

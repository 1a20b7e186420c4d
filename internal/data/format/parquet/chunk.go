package parquet

import (
	"github.com/parquet-go/parquet-go/format"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

const (
	maxPageBytes   = columnar.MaxText
	maxPageEntries = 1 << 27
	maxHeaderBytes = 16 << 20
)

// chunk fetches the pages of one leaf in one row group. An entry is a value or a null.
type chunk struct {
	*leaf
	options   *columnar.Options
	source    *source
	codec     format.CompressionCodec
	plainSize int64

	window      int
	buffer      []byte // fetched and not yet framed; pages keep pointing into it
	next, end   int64  // the file's offset after buffer, and after the chunk
	entriesLeft int64  // in pages not yet framed
	rowsLeft    int64  // that begin in those pages
	dictionary  dictionary

	queue     []*page // framed and not yet wholly taken
	entry     int     // the first of queue[0] not yet taken
	row       int     // rows that begin in queue[0] and are taken
	rowsBegun int     // in queue and not yet taken
}

// run is some consecutive entries of a page, which it holds.
type run struct {
	*page
	from, to int
}

func newChunk(s *source, l *leaf, stored *columnChunk, rows int64, window int) (*chunk, error) {
	m := &stored.MetaData
	switch {
	case stored.CryptoMetadata.Value != nil:
		return nil, columnar.Unsupported(l.column, "is encrypted")
	case stored.FilePath != "":
		return nil, columnar.Unsupported(l.column, "is kept in another file")
	case decompressors[m.Codec] == nil:
		return nil, columnar.Unsupported(l.column, "is compressed with "+m.Codec.String())
	}
	start := m.DataPageOffset
	if m.DictionaryPageOffset > 0 && m.DictionaryPageOffset < start {
		start = m.DictionaryPageOffset
	}
	c := &chunk{
		leaf: l, source: s, codec: m.Codec, plainSize: m.TotalUncompressedSize, window: window,
		next: start, end: start + m.TotalCompressedSize, entriesLeft: m.NumValues, rowsLeft: rows,
	}
	inFile := start >= int64(len(magic)) && c.end >= start && c.end <= s.pagesEnd
	if m.Type != l.physical || !inFile || c.plainSize < 0 || m.NumValues < rows {
		return nil, l.damage("impossible metadata")
	}
	return c, nil
}

func (l *leaf) damage(what string) error {
	return damage("column " + table.Quote(l.column) + " has " + what)
}

// wholeRows counts the rows that can be taken. A list may go on in the next page.
func (c *chunk) wholeRows() int {
	if c.repeat > 0 && c.entriesLeft > 0 {
		return max(c.rowsBegun-1, 0)
	}
	return c.rowsBegun
}

// fetch frames pages until they hold the rows wanted. Where rows are much larger than their
// group's average it stops early, with at least one.
func (c *chunk) fetch(wanted int) error {
	for size := 0; c.wholeRows() < wanted && (size < columnar.BatchBytes || c.wholeRows() == 0); {
		if size > maxPageBytes {
			return columnar.Unsupported(c.column, "has a row of more than 1 GiB")
		}
		p, err := c.nextDataPage()
		if err != nil {
			return err
		}
		rows := p.entries
		if c.repeat > 0 { // only the levels tell where rows begin
			if err := p.decode(); err != nil {
				return err
			}
			rows = len(p.rowStarts)
			if len(c.queue) == 0 && p.repeats[0] != 0 {
				return c.damage("a list without a beginning")
			}
		}
		c.queue = append(c.queue, p)
		c.rowsBegun += rows
		c.rowsLeft -= int64(rows)
		c.entriesLeft -= int64(p.entries)
		if c.rowsLeft < 0 || c.entriesLeft < c.rowsLeft {
			return c.damage("the wrong number of rows")
		}
		size += int(p.header.UncompressedPageSize) + columnar.CellBytes*p.entries
	}
	return nil
}

// take hands over the entries of the next rows, at most wholeRows.
func (c *chunk) take(rows int) []run {
	c.rowsBegun -= rows
	var runs []run
	for len(c.queue) > 0 {
		p := c.queue[0]
		begun := p.entries
		if c.repeat > 0 {
			begun = len(p.rowStarts)
		}
		if c.row+rows < begun {
			c.row += rows
			end := c.row
			if c.repeat > 0 {
				end = int(p.rowStarts[c.row])
			}
			if end > c.entry {
				p.holders.Add(1)
				runs = append(runs, run{p, c.entry, end})
			}
			c.entry = end
			break
		}
		runs = append(runs, run{p, c.entry, p.entries})
		rows -= begun - c.row
		c.queue[0] = nil
		c.queue, c.entry, c.row = c.queue[1:], 0, 0
	}
	return runs
}

func (c *chunk) nextDataPage() (*page, error) {
	for {
		p, err := c.nextPage()
		if err != nil {
			return nil, err
		}
		switch h := &p.header; {
		case h.Type == format.IndexPage:
			continue
		case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid && c.dictionary == nil:
			c.dictionary = p.asDictionary()
			continue
		case h.Type == format.DataPage && h.DataPageHeader.Valid:
			p.entries = int(h.DataPageHeader.V.NumValues)
		case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
			p.entries = int(h.DataPageHeaderV2.V.NumValues)
		default:
			return nil, c.damage("a page of an unexpected kind")
		}
		if p.entries < 0 || int64(p.entries) > min(c.entriesLeft, maxPageEntries) {
			return nil, c.damage("a page with an impossible number of values")
		}
		if p.entries > 0 {
			const entrySize = 1 + 1 + 4 // two levels and an index, of which a few bytes of runs may give any number
			return p, c.require(entrySize * int64(p.entries))
		}
	}
}

// require fails if a large page does not fit the memory.
func (c *chunk) require(bytes int64) error {
	if bytes <= 4*columnar.BatchBytes {
		return nil
	}
	return c.options.Require(bytes, "a page of column "+table.Quote(c.column), "leave it out with --ignore")
}

func (c *chunk) nextPage() (*page, error) {
	p := &page{leaf: c.leaf, codec: c.codec, dictionary: c.dictionary}
	p.holders.Store(1) // the queue, and then its last run
	for {
		p.header = format.PageHeader{}
		if n, ok := decodeThrift(c.buffer, &p.header); ok {
			c.buffer = c.buffer[n:]
			break
		}
		if len(c.buffer) > maxHeaderBytes || c.next == c.source.pagesEnd {
			return nil, c.damage("a page header that cannot be decoded")
		}
		if err := c.read(min(int64(len(c.buffer)+64), c.source.pagesEnd-c.next)); err != nil {
			return nil, err
		}
	}
	stored, plain := int64(p.header.CompressedPageSize), int64(p.header.UncompressedPageSize)
	lacking := stored - int64(len(c.buffer))
	const harmless = 1 << 20 // not every writer's totals are exact
	inRange := min(stored, plain) >= 0 && max(stored, plain) <= maxPageBytes &&
		plain-harmless <= expansions[c.codec]*stored
	if !inRange || plain-harmless > c.plainSize || lacking > c.source.pagesEnd-c.next {
		return nil, c.damage("a page of an impossible size")
	}
	const copies = 4 // stored, decompressed, as cells, and in a dictionary
	if err := c.require(copies * plain); err != nil {
		return nil, err
	}
	if lacking > 0 {
		if err := c.read(lacking); err != nil {
			return nil, err
		}
	}
	p.stored, c.buffer = c.buffer[:stored:stored], c.buffer[stored:]
	if len(c.buffer) == 0 {
		c.buffer = nil // or it would keep the pages' bytes alive
	}
	return p, nil
}

// read adds at least some bytes to the buffer. They may lie past the chunk's stated end, which old
// writers put a little too early.
func (c *chunk) read(minBytes int64) error {
	n := max(minBytes, min(int64(c.window), c.end-c.next))
	buffer := make([]byte, int64(len(c.buffer))+n)
	if err := c.source.readAt(buffer[copy(buffer, c.buffer):], c.next); err != nil {
		return err
	}
	c.buffer, c.next = buffer, c.next+n
	return nil
}

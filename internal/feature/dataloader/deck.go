// Package dataloader holds the rows that a net trains on, in memory or on disk, and yields them
// shuffled. The order depends on the rows and the seed, never on how many of them are in memory.
package dataloader

import (
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Rows are kept in runs, each row as 32-bit words:
//
//	count | label | weight | features … | values …
//
// A pass shuffles the runs, and then the rows of a thousand runs at a time, so that even sorted
// data is well mixed and the disk is read in pieces of a useful size.
const (
	head       = 3
	runBytes   = 32 << 10
	windowRuns = 1024
	// WindowBytes is about what an Iterator holds of rows on disk.
	WindowBytes = windowRuns * runBytes * 3 / 2
)

// Rows is a set of encoded rows. Once sealed, it is safe for concurrent use.
type Rows struct {
	Count, Cells int64
	// Checksum is the sum of the rows' own, so those of several Rows add up however the rows are shared.
	Checksum uint32

	pool *spill.Pool
	runs []spill.Blob
	open []uint32
}

// New returns empty Rows.
func New(pool *spill.Pool) *Rows { return &Rows{pool: pool} }

// Pack appends one row of a batch to words.
func Pack(words []uint32, b *nn.Batch, row int) []uint32 {
	features, values := b.Row(row)
	words = append(words, uint32(len(features)), math.Float32bits(b.Labels[row]), math.Float32bits(b.Weights[row]))
	return append(append(words, features...), kernel.View[uint32](values)...)
}

// Unpack empties b and fills it with the rows that Pack wrote.
func Unpack(b *nn.Batch, words []uint32) {
	for b.Reset(); len(words) > 0; {
		words = unpackRow(b, words)
	}
}

func unpackRow(b *nn.Batch, row []uint32) (rest []uint32) {
	count := int(row[0])
	b.Add(row[head:][:count], kernel.View[float32](row[head+count:][:count]), math.Float32frombits(row[1]), math.Float32frombits(row[2]))
	return row[head+2*count:]
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Add appends one row of a batch.
func (d *Rows) Add(b *nn.Batch, row int) error {
	start := len(d.open)
	d.open = Pack(d.open, b, row)
	d.Checksum += crc32.Checksum(kernel.View[byte](d.open[start:]), castagnoli)
	d.Count, d.Cells = d.Count+1, d.Cells+int64(d.open[start])
	if 4*len(d.open) < runBytes {
		return nil
	}
	return d.Seal()
}

// Seal makes the rows added so far readable.
func (d *Rows) Seal() error {
	if len(d.open) == 0 {
		return nil
	}
	run, err := d.pool.Put(kernel.View[byte](d.open))
	d.runs, d.open = append(d.runs, run), d.open[:0]
	return err
}

// Runs returns the number of runs.
func (d *Rows) Runs() int { return len(d.runs) }

// Read empties b and fills it with a run's rows, in order. The buffer is for a run on disk.
func (d *Rows) Read(b *nn.Batch, run int, buffer *[]byte) error {
	data, err := d.runs[run].Bytes(buffer)
	Unpack(b, kernel.View[uint32](data))
	return err
}

// Reload brings as many runs into memory as the pool's limit allows.
func (d *Rows) Reload() error {
	for i := range d.runs {
		if err := d.pool.Reload(&d.runs[i]); err != nil {
			return err
		}
	}
	return nil
}

// Iterator reads Rows for one goroutine.
type Iterator struct {
	source  *Rows
	order   []int // the runs still to be opened
	random  *rand.Rand
	buffers [windowRuns][]byte
	window  [windowRuns][]uint32
	places  []place // of the rows in the window that are still to come
}

// place is where a row lies in the window. Its size is that of the part worth prefetching.
type place struct {
	run, size uint16
	word      uint32
}

// NewIterator returns an iterator that has not been started.
func (d *Rows) NewIterator() *Iterator { return &Iterator{source: d} }

// Shuffle starts a pass over every row.
func (d *Iterator) Shuffle(seed, round uint64) {
	d.random = rand.New(rand.NewPCG(seed, round))
	d.order, d.places = d.random.Perm(len(d.source.runs)), d.places[:0]
}

// Take starts a pass over some runs' rows, in no particular order.
func (d *Iterator) Take(from, to int) {
	d.random, d.order, d.places = nil, d.order[:0], d.places[:0]
	for run := from; run < to; run++ {
		d.order = append(d.order, run)
	}
}

// Next empties b and fills it with so many rows, or with those that are left.
func (d *Iterator) Next(b *nn.Batch, rows int) error {
	for b.Reset(); b.Rows() < rows && len(d.places)+len(d.order) > 0; {
		if len(d.places) == 0 {
			if err := d.openWindow(); err != nil {
				return err
			}
		}
		const ahead = 4 // rows
		last := len(d.places) - 1
		if last >= ahead {
			coming := d.places[last-ahead]
			kernel.Fetch(kernel.View[float32](d.window[coming.run][coming.word:][:coming.size]))
		}
		unpackRow(b, d.window[d.places[last].run][d.places[last].word:])
		d.places = d.places[:last]
	}
	return nil
}

func (d *Iterator) openWindow() error {
	// Equal windows, since a last one of a few runs would be poorly mixed.
	windows := (len(d.order) + windowRuns - 1) / windowRuns
	count := (len(d.order) + windows - 1) / windows
	for i, run := range d.order[:count] {
		data, err := d.source.runs[run].Bytes(&d.buffers[i])
		if err != nil {
			return err
		}
		d.window[i] = kernel.View[uint32](data)
		const prefetched = 256 // words
		for word := 0; word < len(d.window[i]); {
			size := head + 2*int(d.window[i][word])
			d.places = append(d.places, place{uint16(i), uint16(min(size, prefetched)), uint32(word)})
			word += size
		}
	}
	if d.order = d.order[count:]; d.random != nil {
		d.random.Shuffle(len(d.places), func(i, j int) { d.places[i], d.places[j] = d.places[j], d.places[i] })
	}
	return nil
}

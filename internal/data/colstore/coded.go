package colstore

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// A chunk in a store file:
//
//	cells | layout | values' mode | ids | values | gaps between rows
//
// Gaps are absent when there is a cell for each row. A follower's ids are as subtract leaves them.
// Values are absent when all are 1, indexes into a table when few differ, integers when they have few
// decimals, or else floats.
const (
	unitValues = iota
	tabledValues
	floatValues
	decimalValues // decimals | the lowest, times 10^decimals | what each is above that
)

const maxDecimals = 9

// The layouts.
const (
	cellForRow = iota
	cellsWithRows
	cellsFollowing
)

type chunkEncoder struct {
	ints     intEncoder
	scratch  []uint32
	own, led Chunk
	most     int // cells of a chunk so far
}

// encodeColumn encodes a column of a group, unless it has no cells there.
func (c *chunkEncoder) encodeColumn(e *container.Encoder, d *Dataset, group, column int, f following) error {
	rows := d.Groups[group].Rows
	if err := d.Reader(column).Read(group, &c.own); err != nil || len(c.own.IDs) == 0 {
		return err
	}
	if f.guesses != nil && c.own.plain(rows) {
		if err := d.Reader(f.leader).Read(group, &c.led); err != nil {
			return err
		}
		if c.led.plain(rows) && f.subtract(c.led.IDs, c.own.IDs) {
			c.encode(e, &c.led, cellsFollowing)
			return nil
		}
	}
	layout := cellForRow
	if len(c.own.IDs) != rows || len(c.own.Rows) > 0 {
		layout = cellsWithRows
	}
	c.encode(e, &c.own, layout)
	return nil
}

func (c *chunkEncoder) encode(e *container.Encoder, chunk *Chunk, layout int) {
	distinct := c.tabulate(chunk.Values)
	mode := floatValues
	var decimals int
	var lowest float64
	switch {
	case len(chunk.Values) == 0 || slices.Equal(distinct, []float64{1}):
		mode = unitValues
	case distinct != nil:
		mode = tabledValues
	default:
		var fits bool
		if decimals, lowest, fits = c.scale(chunk.Values); fits {
			mode = decimalValues
		}
	}
	c.most = max(c.most, len(chunk.IDs))
	e.Int(len(chunk.IDs))
	e.Int(layout)
	e.Int(mode)
	c.ints.encode(e, chunk.IDs)
	switch mode {
	case tabledValues:
		e.Floats(distinct)
		c.ints.encode(e, c.scratch)
	case floatValues:
		e.Floats(chunk.Values)
	case decimalValues:
		e.Int(decimals)
		e.Floats([]float64{lowest})
		c.ints.encode(e, c.scratch)
	}
	if layout == cellsWithRows {
		c.scratch = c.scratch[:0]
		last := 0
		for i := range chunk.IDs {
			c.scratch = append(c.scratch, uint32(chunk.Row(i)-last))
			last = chunk.Row(i)
		}
		c.ints.encode(e, c.scratch)
	}
}

// scale finds the fewest decimals that give the values exactly, and leaves them in scratch as
// integers above the lowest.
func (c *chunkEncoder) scale(values []float64) (decimals int, lowest float64, fits bool) {
	inexact := func(x float64) bool { return math.Round(x*math.Pow10(decimals))/math.Pow10(decimals) != x }
	for slices.ContainsFunc(values, inexact) {
		if decimals++; decimals > maxDecimals {
			return 0, 0, false
		}
	}
	factor := math.Pow10(decimals)
	lowest, highest := math.Round(slices.Min(values)*factor), math.Round(slices.Max(values)*factor)
	if highest-lowest > math.MaxUint32 || max(-lowest, highest) > 1<<53 {
		return 0, 0, false
	}
	c.scratch = c.scratch[:0]
	for _, x := range values {
		c.scratch = append(c.scratch, uint32(math.Round(x*factor)-lowest))
	}
	return decimals, lowest, true
}

// tabulate returns the distinct values and leaves their indexes in scratch, or returns nil if
// there are too many for that to pay.
func (c *chunkEncoder) tabulate(values []float64) (distinct []float64) {
	c.scratch = c.scratch[:0]
	indexes := map[float64]uint32{}
	for n, x := range values {
		const hopeless = 1024 // values, nearly all different
		i, seen := indexes[x]
		if !seen {
			if len(distinct) > len(values)/2 || len(distinct) >= hopeless && len(distinct) > n-n/16 {
				return nil
			}
			i = uint32(len(distinct))
			indexes[x] = i
			distinct = append(distinct, x)
		}
		c.scratch = append(c.scratch, i)
	}
	return distinct
}

// codedCells is a chunk in a store file.
type codedCells struct {
	file     *file
	ref      container.Ref
	distinct int  // values in the column's dictionary
	many     bool // a row may have several cells
	// A follower has its leader's chunk, if there is one in the group.
	leader  *codedCells
	guesses func() ([]uint32, error)
}

// readAsLeader leaves the ids of a chunk that has just one for each row in c.led.
func (p *codedCells) readAsLeader(c *Chunk, rows int) (err error) {
	c.buffer, err = p.file.section(p.ref, c.buffer)
	if err != nil {
		return err
	}
	d := container.NewDecoder(c.buffer)
	c.led = slices.Grow(c.led[:0], rows)[:rows]
	if d.Require(d.Int(rows) == rows && d.Int(cellForRow) == cellForRow && d.Int(unitValues) == unitValues) {
		c.ints.decode(d, c.led)
	}
	return p.file.named(d.Err())
}

// follow turns a follower's decoded ids into its own. It reuses c's buffer.
func (p *codedCells) follow(c *Chunk, ids []uint32) error {
	guesses, err := p.guesses()
	if err == nil {
		err = p.leader.readAsLeader(c, len(ids))
	}
	if err == nil {
		restore(ids, c.led, guesses)
	}
	return err
}

func (p *codedCells) appendTo(c *Chunk, renumber []uint32, firstRow, groupRows int) error {
	payload, err := p.file.section(p.ref, c.buffer)
	if err != nil {
		return err
	}
	c.buffer = payload
	d := container.NewDecoder(payload)
	cells, layout, mode := d.Int(p.file.limits.cells), d.Int(cellsFollowing), d.Int(decimalValues)
	withRows := layout == cellsWithRows
	d.Require(layout != cellsFollowing || p.leader != nil && mode == unitValues)
	if !d.Require(cells == groupRows || withRows && (p.many || cells < groupRows)) || !c.ints.begin(d, cells) {
		return p.file.named(d.Err())
	}
	ids, rows, values := c.grow(cells, firstRow, withRows, mode != unitValues)
	c.ints.finish(d, ids)
	if layout == cellsFollowing && d.Err() == nil {
		if err := p.follow(c, ids); err != nil {
			return err
		}
	}
	if renumber == nil {
		d.Require(cells > 0 && int(slices.Max(ids)) < p.distinct)
	} else {
		d.Require(cells > 0 && kernel.LookUp(ids, ids, renumber))
	}
	if mode != unitValues && d.Err() == nil {
		c.decodeValues(d, values, mode)
	}
	if withRows {
		c.ints.decode(d, rows)
		row := 0
		for i, gap := range rows {
			row += int(gap)
			rows[i] = uint32(firstRow + row)
			d.Require(p.many || gap > 0 || i == 0)
		}
		d.Require(row < groupRows)
	}
	return p.file.named(d.Err())
}

func (c *Chunk) decodeValues(d *container.Decoder, values []float64, mode int) {
	decimals := 0
	if mode == decimalValues {
		decimals = d.Int(maxDecimals)
	}
	floats := d.Floats(len(values))
	d.Require(!slices.ContainsFunc(floats, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }))
	if mode == floatValues {
		d.Require(copy(values, floats) == len(values))
		return
	}
	c.indexes = slices.Grow(c.indexes[:0], len(values))[:len(values)]
	c.ints.decode(d, c.indexes)
	if mode == decimalValues && d.Require(len(floats) == 1) {
		for i, above := range c.indexes {
			values[i] = (floats[0] + float64(above)) / math.Pow10(decimals)
		}
	} else if d.Err() == nil && d.Require(int(slices.Max(c.indexes)) < len(floats)) {
		for i, index := range c.indexes {
			values[i] = floats[index]
		}
	}
}

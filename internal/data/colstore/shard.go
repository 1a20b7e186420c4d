package colstore

import (
	"math"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
)

// Narrow keeps the groups of an opened store that lie between two fractions of its rows. Every
// rank must open the store, and their fractions must follow each other from 0 to 1.
func (d *Dataset) Narrow(from, to float64) {
	first, end := d.groupAt(from), d.groupAt(to)
	d.Groups = d.Groups[first:end]
	d.common = true
	if first == 0 && end > 0 {
		return
	}
	// The dictionaries count all of the store's rows, so if Concat joins it to other rows, only
	// the rank with the first group adds the counts.
	for _, p := range d.pieces() {
		p.part.uncounted = true
	}
}

// groupAt returns the group whose start is nearest to a fraction of the rows.
func (d *Dataset) groupAt(fraction float64) int {
	row := int64(math.Round(fraction * float64(d.Rows())))
	for i, g := range d.Groups {
		if 2*row < int64(g.Rows) {
			return i
		}
		row -= int64(g.Rows)
	}
	return len(d.Groups)
}

func (p *part) dictionary(column int) dictionary {
	s := p.dictionaries[column]
	if !p.uncounted {
		return s
	}
	load := s.load
	s.ordered = false
	s.load = func(pager *spill.Pager) (*dict.Counted, error) {
		c, err := load(pager)
		if err == nil {
			clear(c.Counts)
		}
		return c, err
	}
	return s
}

// Renumber changes the lines that rows are said to come from. The change must keep consecutive
// lines of a batch consecutive.
func (d *Dataset) Renumber(line func(int64) int64) {
	for _, p := range d.pieces() {
		p.origin.First = line(p.origin.First)
		for i, n := range p.origin.Lines {
			p.origin.Lines[i] = line(n)
		}
	}
	if first := d.Skipped.First; first != nil {
		first.Line = line(first.Line)
	}
}

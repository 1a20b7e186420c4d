package parquet

import (
	"errors"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

// entries walks a leaf inside lists or maps. Even an empty or null list has one entry, whose
// definition level is too low for an element.
type entries struct {
	*leaf
	runs  []run
	entry int // the next of runs[0]
	// Of the current entry:
	index            int
	repeats, defines uint8
}

func (p *part) entries(l *leaf) *entries {
	runs := p.runs[l.slot]
	return &entries{leaf: l, runs: runs, entry: runs[0].from, index: -1}
}

func (e *entries) next() bool {
	if e.entry == e.runs[0].to {
		if len(e.runs) == 1 {
			return false
		}
		e.runs = e.runs[1:]
		e.entry = e.runs[0].from
	}
	p := e.runs[0].page
	e.repeats, e.defines = p.repeats[e.entry], e.define
	if p.defines != nil {
		e.defines = p.defines[e.entry]
	}
	e.entry++
	e.index++
	return true
}

func (p *part) fillNested(b *table.Batch, out *table.Column, c *column) error {
	if !c.vector {
		keys, err := p.elements(b, out, c.value, c.keys)
		if len(c.keys) == 0 && c.value.repeat > 1 && err == nil {
			out.Nestings = p.nestings(c.value)
		}
		if err != nil || len(keys) == 0 {
			return err
		}
		return columnar.NameByKeys(b, out, keys)
	}
	indexes := table.Column{Field: out.Field}
	if _, err := p.elements(b, &indexes, c.keys[0], nil); err != nil {
		return err
	}
	if _, err := p.elements(b, out, c.value, nil); err != nil {
		return err
	}
	err := columnar.NameByIndexes(b, out, &indexes)
	if errors.Is(err, columnar.ErrVector) {
		return c.value.damage(err.Error())
	}
	return err
}

// nestings returns each row's shape in a leaf inside lists of lists.
func (p *part) nestings(l *leaf) (all []table.Nesting) {
	lengths := make([]int, l.repeat) // of the open lists, by depth
	closeFrom := func(outermost int) {
		for depth := outermost; depth < len(lengths); depth++ {
			if len(all) > 0 {
				all[len(all)-1].Add(depth, lengths[depth])
			}
			lengths[depth] = 1
		}
	}
	for values := p.entries(l); values.next(); {
		if closeFrom(int(values.repeats)); values.repeats == 0 {
			all = append(all, table.Nesting{Row: len(all)})
		} else {
			lengths[values.repeats-1]++
		}
	}
	closeFrom(0)
	return all
}

// elements fills a column with a leaf's elements and their rows, and returns their keys in some maps.
func (p *part) elements(b *table.Batch, out *table.Column, l *leaf, maps []*leaf) ([][]table.Span, error) {
	keys, keyCells, keyEntries := make([][]table.Span, len(maps)), make([][]table.Span, len(maps)), []*entries{}
	for i, key := range maps {
		column := table.Column{Field: out.Field}
		if err := appendCells(b, &column, p.runs[key.slot]); err != nil {
			return nil, err
		}
		keyCells[i], keyEntries = columnar.Keys(b, &column), append(keyEntries, p.entries(key))
	}
	if err := appendCells(b, out, p.runs[l.slot]); err != nil {
		return nil, err
	}
	for row, values := -1, p.entries(l); values.next(); {
		if values.repeats == 0 {
			row++
		}
		for _, key := range keyEntries { // a key stays while only lists below it go on
			if values.repeats <= key.repeat && (!key.next() || key.repeats != values.repeats) {
				return nil, l.damage("keys that do not match its values")
			}
		}
		if values.defines < l.element {
			continue
		}
		for i, key := range keyEntries {
			keys[i] = append(keys[i], keyCells[i][key.index])
		}
		out.Cells[len(out.Rows)] = out.Cells[values.index]
		if len(out.Values) > 0 {
			out.Values[len(out.Rows)] = out.Values[values.index]
		}
		out.Rows = append(out.Rows, uint32(row))
	}
	out.Cells, out.Values = out.Cells[:len(out.Rows)], out.Values[:min(len(out.Rows), len(out.Values))]
	return keys, nil
}

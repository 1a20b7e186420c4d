package arrowfile

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

// part is the rows of one Cut.
type part struct {
	columns  []*column
	record   arrow.RecordBatch
	from, to int
}

func (p *part) fill(b *table.Batch) (err error) {
	for _, c := range p.columns {
		switch out := &b.Columns[b.AddColumn(c.Field)]; {
		case !c.wanted:
		case len(c.steps) == 0 && c.index == nil:
			err = newLeaf(c.value, p.record.Column(c.field), b.Rows).appendRange(b, out, p.from, p.to)
		default:
			err = p.fillNested(b, out, c)
		}
		if err != nil {
			return err
		}
	}
	b.Pad()
	return nil
}

// selection is some elements of an array.
type selection struct {
	array arrow.Array
	picks []int          // the index of each, or −1 if a struct around it is null
	rows  []uint32       // of each, in the batch
	keys  [][]table.Span // of each, in every map around it
}

func (p *part) fillNested(b *table.Batch, out *table.Column, c *column) (err error) {
	s := selection{array: p.record.Column(c.field)}
	for row := range b.Rows {
		s.picks, s.rows = append(s.picks, p.from+row), append(s.rows, uint32(row))
	}
	depth := 0
	for _, step := range c.steps {
		if lists, is := s.array.(array.ListLike); is && !c.keyed {
			s.measure(out, lists, depth, b.Rows)
			depth++
		}
		if s, err = s.follow(b, step); err != nil {
			return err
		}
	}
	if c.index != nil {
		return fillVectors(b, out, c, s)
	}
	if err := s.appendCells(b, out, c.value); err != nil || !c.Form.Many() {
		return err
	}
	out.Rows = append(out.Rows, s.rows...)
	if c.keyed {
		return columnar.NameByKeys(b, out, s.keys)
	}
	return nil
}

// measure adds the lengths of the selected lists to a column's nestings, if they are lists of lists or inside such.
func (s selection) measure(out *table.Column, lists array.ListLike, depth, rows int) {
	if _, nested := lists.ListValues().(array.ListLike); nested && depth == 0 {
		out.Nestings = make([]table.Nesting, rows)
		for row := range out.Nestings {
			out.Nestings[row].Row = row
		}
	}
	for j := 0; j < len(s.picks) && out.Nestings != nil; j++ {
		if pick := s.picks[j]; pick >= 0 && !lists.IsNull(pick) {
			start, end := lists.ValueOffsets(pick)
			out.Nestings[s.rows[j]].Add(depth, int(end-start))
		}
	}
}

func fillVectors(b *table.Batch, out *table.Column, c *column, vectors selection) error {
	indexes := table.Column{Field: out.Field}
	for _, list := range []struct {
		child int
		of    *columnar.Type
		out   *table.Column
	}{{2, c.index, &indexes}, {3, c.value, out}} {
		s, err := vectors.child(list.child).elements()
		if err == nil {
			err = s.appendCells(b, list.out, list.of)
		}
		if err != nil {
			return err
		}
		list.out.Rows = append(list.out.Rows, s.rows...)
	}
	err := columnar.NameByIndexes(b, out, &indexes)
	if errors.Is(err, columnar.ErrVector) {
		return damage("column " + table.Quote(c.Name) + " has " + err.Error())
	}
	return err
}

func (s selection) follow(b *table.Batch, step step) (selection, error) {
	if _, ok := s.array.(*array.Struct); ok {
		return s.child(step.child), nil
	}
	s, err := s.elements()
	if err != nil || step.key == nil {
		return s, err
	}
	var keys table.Column
	if err := s.child(0).appendCells(b, &keys, step.key); err != nil {
		return s, err
	}
	s.keys = append(s.keys, columnar.Keys(b, &keys))
	return s.child(1), nil
}

// child selects a field of structs.
func (s selection) child(i int) selection {
	structs, picks := s.array.(*array.Struct), make([]int, len(s.picks))
	for j, pick := range s.picks {
		picks[j] = pick
		if pick >= 0 && structs.IsNull(pick) {
			picks[j] = -1
		}
	}
	s.array, s.picks = structs.Field(i), picks
	return s
}

// elements selects those of lists, or the pairs of maps.
func (s selection) elements() (selection, error) {
	lists := s.array.(array.ListLike)
	inner := selection{array: lists.ListValues(), keys: make([][]table.Span, len(s.keys))}
	for j, pick := range s.picks {
		if pick < 0 || lists.IsNull(pick) {
			continue
		}
		start, end := lists.ValueOffsets(pick)
		if start < 0 || end < start || end > int64(inner.array.Len()) {
			return inner, damage("it has a list whose offsets are out of range")
		}
		if int64(len(inner.picks))+end-start > columnar.MaxText/columnar.CellBytes {
			return inner, columnar.ErrHugeRows
		}
		for i := int(start); i < int(end); i++ {
			inner.picks, inner.rows = append(inner.picks, i), append(inner.rows, s.rows[j])
			for level, keys := range s.keys {
				inner.keys[level] = append(inner.keys[level], keys[j])
			}
		}
	}
	return inner, nil
}

// appendCells adds a cell for each element.
func (s selection) appendCells(b *table.Batch, out *table.Column, t *columnar.Type) error {
	l := newLeaf(t, s.array, len(s.picks))
	for picks := s.picks; len(picks) > 0; {
		n := 1
		for n < len(picks) && picks[0] >= 0 && picks[n] == picks[0]+n {
			n++
		}
		if picks[0] < 0 {
			t.AppendNulls(out, 1)
		} else if err := l.appendRange(b, out, picks[0], picks[0]+n); err != nil {
			return err
		}
		picks = picks[n:]
	}
	return nil
}

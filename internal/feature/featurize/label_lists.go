package featurize

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// inferSeveralLabels is inferLabel for rows that may have any number of classes.
func (s *Schema) inferSeveralLabels(ctx context.Context) (err error) {
	field := s.Set.Fields[s.LabelColumn]
	if !s.spec.TakesSeveralLabels {
		return usage.Errorf("the label column %s has several labels in a row, which only --model linear takes",
			table.Quote(field.Name))
	}
	if len(s.spec.Positive) > 0 {
		return usage.Errorf("--positive does not go with several labels a row; drop it")
	}
	if s.Set.Typed(s.LabelColumn) {
		if s.labels, err = s.untype(ctx, s.LabelColumn); err != nil {
			return err
		}
	}
	delimited := !s.listedLabels && !feature.HasSeveral(s.labels)
	s.Loss = loss.Labels
	s.Label, err = feature.SeveralLabels(field.Name, s.labels, delimited, s.Rows)
	return err
}

// joinLabels makes a label column of lists one of single cells, as a reader of lines gives several labels.
func (s *Schema) joinLabels(ctx context.Context) error {
	src := &joinedLists{set: s.Set, column: s.LabelColumn}
	joined, err := colstore.Import(ctx, src, colstore.ImportOptions{
		Workers: s.env.Workers.Size(), Pool: s.env.Cells, DictionaryMemory: s.env.DictionaryMemory(),
		Derived: true, Untyped: true, Within: s.Set.Groups,
	})
	if err != nil {
		return err
	}
	if err := joined.Agree(ctx, s.env.Ranks); err != nil {
		return err
	}
	field := &s.Set.Fields[s.LabelColumn]
	if err := s.load(ctx, joined, []int{0}, "the distinct values of "+table.Quote(field.Name)); err != nil {
		return err
	}
	s.Set.Replace(s.LabelColumn, joined)
	field.Form, s.listedLabels = table.Single, true
	return nil
}

// joinedLists yields a batch for each group, with each row's list in a column as one cell.
type joinedLists struct {
	set    *colstore.Dataset
	column int
	next   atomic.Int64
}

func (s *joinedLists) Next(b *table.Batch) error {
	b.Reset()
	group := int(s.next.Add(1) - 1)
	b.Naming, b.Index = table.ByKey, group*table.MaxRows
	if group >= len(s.set.Groups) {
		return io.EOF
	}
	var c colstore.Chunk
	if err := s.set.Reader(s.column).Read(group, &c); err != nil {
		return err
	}
	b.AddColumn(table.Field{Name: "0"})
	values, cell := s.set.Values(s.column), 0
	var text []byte
	for ; b.Rows < s.set.Groups[group].Rows; b.Rows++ {
		for text = text[:0]; cell < len(c.IDs) && c.Row(cell) == b.Rows; cell++ {
			if len(text) > 0 {
				text = append(text, table.LabelSeparator...)
			}
			text = table.AppendText(text, values.At(int(c.IDs[cell])), c.Values.At(cell))
		}
		b.Columns[0].Cells = append(b.Columns[0].Cells, b.AddText(text))
	}
	b.Pad()
	return nil
}

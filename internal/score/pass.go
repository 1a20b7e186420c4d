// Package score runs a model over files: for predictions, for metrics, and for the learners.
package score

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/drift"
	"github.com/covey-ml/covey/internal/run"
)

// Pass is one model's pass over some sources.
type Pass struct {
	Scorers []*model.Scorer // by worker
	ingest.Counts

	env         *run.Env
	model       *model.Model
	skipBadRows bool
	everyRow    bool         // the output lines up with the input, so empty rows count too
	watch       *model.Watch // nil unless the rows are compared with those of training
}

// NewPass prepares a pass.
func NewPass(env *run.Env, m *model.Model, skipBadRows bool) *Pass {
	p := &Pass{env: env, model: m, skipBadRows: skipBadRows}
	for range env.Threads {
		p.Scorers = append(p.Scorers, m.NewScorer())
	}
	return p
}

// Hints tells a reader what a model expects of its files.
func Hints(m *model.Model) format.Options {
	r := ingest.ParseReading(m.Layout.Reading)
	o := format.Options{Fallback: r.Flags, Trained: r.Trained, Prose: m.Prose(), Width: len(m.Layout.Columns)}
	o.SpacedTables = true
	if m.Ticks() {
		o.Durations = columnar.InTicks
	}
	if m.Label.Several {
		o.Verbatim = m.Label.Name
	}
	for _, c := range m.Pipeline.Columns {
		if c.Shape != nil {
			o.ImageSides = c.Shape
		}
	}
	if m.Layout.Naming != table.ByPosition {
		o.Names = m.Layout.Columns
	}
	return o
}

// open opens an input for streaming. Besides the model's columns it keeps those named.
func (p *Pass) open(ctx context.Context, in ingest.Input, names []string) ([]table.Source, error) {
	return p.openFor(ctx, in, names, p.model)
}

// openFor is open for the columns of another model too.
func (p *Pass) openFor(ctx context.Context, in ingest.Input, names []string, other *model.Model) (
	[]table.Source, error) {
	o := Hints(p.model)
	if other != p.model && o.Names != nil {
		o.Names = slices.Concat(o.Names, Hints(other).Names)
	}
	if other.Ticks() != p.model.Ticks() {
		o.Durations = columnar.InDoubt
	}
	o.KeepEmptyRows = p.everyRow
	o.Want = func(name string) bool { return p.model.Wants(name) || other.Wants(name) || ingest.HasName(names, name) }
	sources, _, err := ingest.Sources(ctx, p.env, in, o, "scoring", func(set *colstore.Dataset, f table.Field) bool {
		return set.Naming == table.ByPosition || f.Role != table.Plain || f.Form == table.Prose || o.Want(f.Name)
	})
	return sources, err
}

// rowHandler takes a row's scores. It may refuse the row with a *table.RowError.
type rowHandler func(row int, scores []float64) error

// run scores the sources. begin is called for each batch that has rows, and flush, if not nil,
// after its rows and in the order of the data.
func (p *Pass) run(ctx context.Context, sources []table.Source,
	begin func(worker int, b *table.Batch) (rowHandler, error), flush func(worker int) error) error {
	for _, scorer := range p.Scorers {
		scorer.InterruptBy(ctx.Err)
	}
	refused := make([]table.Skipped, len(p.Scorers))
	work := func(worker int, b *table.Batch) error {
		refused[worker] = table.Skipped{}
		if b.Rows == 0 {
			return nil
		}
		if err := p.Scorers[worker].Bind(b); err != nil {
			return err
		}
		handle, err := begin(worker, b)
		if err != nil {
			return err
		}
		return p.scoreRows(p.Scorers[worker], b.Rows, handle, &refused[worker])
	}
	inOrder := func(worker int, b *table.Batch) error {
		p.Skipped.Merge(b.Skipped)
		p.Skipped.Merge(refused[worker])
		p.Rows += int64(b.Rows) - refused[worker].Rows
		if b.Rows == 0 {
			return nil
		}
		if p.watch.Add(p.Scorers[worker]); flush == nil {
			return nil
		}
		return flush(worker)
	}
	for _, source := range sources {
		if err := table.Each(ctx, source, len(p.Scorers), work, inOrder); err != nil {
			return ingest.WithRemedy(err)
		}
	}
	return nil
}

func (p *Pass) scoreRows(scorer *model.Scorer, rows int, handle rowHandler, refused *table.Skipped) error {
	for row := range rows {
		scores, err := scorer.Row(row)
		if err == nil {
			err = handle(row, scores)
		}
		if err == nil {
			continue
		}
		fault, bad := errors.AsType[*table.RowError](err)
		if !bad || !p.skipBadRows {
			return err
		}
		refused.Add(fault)
	}
	return nil
}

// LabelledRow is a row that has been scored.
type LabelledRow struct {
	Batch, Row int
	Scores     []float64
	Label      float64  // the class or the number
	Classes    []uint16 // in its place, if a row may have several
	Weight     float64
}

// Labelled scores rows with labels. flush, if not nil, is called after each batch, in the order of the data.
func (p *Pass) Labelled(ctx context.Context, sources []table.Source,
	handle func(worker int, r LabelledRow), flush func(worker int) error) error {
	return p.run(ctx, sources, func(worker int, b *table.Batch) (rowHandler, error) {
		return p.withLabels(worker, b, func(r LabelledRow) error {
			handle(worker, r)
			return nil
		})
	}, flush)
}

// withLabels returns the handler of a batch that adds each row's label and weight to its scores.
func (p *Pass) withLabels(worker int, b *table.Batch, handle func(LabelledRow) error) (rowHandler, error) {
	return withLabels(p.model, p.Scorers[worker], b, handle)
}

// EachLabel calls visit for each row of a sample that has a good label and weight, with its number in its table.
func EachLabel(m *model.Model, sample *table.Sample, visit func(r LabelledRow, number int64)) {
	for b, rows := range sample.Batches() {
		handle, _ := withLabels(m, byName{b}, b, func(r LabelledRow) error { // a sample may lack any column
			visit(r, rows[r.Row].Number)
			return nil
		})
		for row := range rows {
			_ = handle(row, nil) // training has reported the bad rows
		}
	}
}

// columnFinder returns the index of a batch's column, or −1.
type columnFinder interface{ Column(name string) int }

type byName struct{ batch *table.Batch }

func (n byName) Column(name string) int {
	return slices.IndexFunc(n.batch.Columns, func(c table.Column) bool { return table.Key(c.Name) == table.Key(name) })
}

func withLabels(m *model.Model, columns columnFinder, b *table.Batch, handle func(LabelledRow) error) (
	rowHandler, error) {
	label := cellsOf(b, columns, m.Label.Name, table.Label)
	weight := cellsOf(b, columns, m.Layout.Weight, table.Weight)
	if label.column == nil && b.Naming != table.ByKey {
		return nil, fmt.Errorf("%s has no label column %s, which metrics need; use predict for rows without labels",
			b.Origin.Path, table.Quote(m.Label.Name))
	}
	var classes []uint16
	return func(row int, scores []float64) (err error) {
		var y float64
		if m.Label.Several {
			classes, err = m.Label.ParseAll(classes, label.joinedBy(row, table.LabelSeparator))
			if err == nil && len(classes) == 0 && !m.Label.Optional && label.column != nil && label.column.Role == table.Label {
				err = feature.ErrNoLabel // a line has no empty list to tell none from missing
			}
		} else if y, err = m.Label.ParseValue(label.value(row)); err == nil {
			err = m.Loss.Kind.Admits(y)
		}
		if err != nil {
			return b.Origin.Errorf(row, m.Label.Name, "%v", err)
		}
		cell, value := weight.value(row)
		w, err := feature.ParseWeight(cell, value, weight.column == nil || weight.column.Role == table.Weight)
		if err != nil {
			return b.Origin.Errorf(row, weight.column.Name, "%v", err)
		}
		return handle(LabelledRow{b.Index, row, scores, y, classes, w})
	}, nil
}

// warn reports bad rows, and data that is unlike the model's.
func (p *Pass) warn() {
	ingest.WarnOfSkipped(p.env, p.Skipped)
	p.warnOfDrift(true)
}

// warnOfDrift reports what is new. A few rows wait for more, unless they are the last.
func (p *Pass) warnOfDrift(last bool) {
	for _, warning := range drift.Warnings(p.watch.Findings(last)) {
		p.env.Warn(warning)
	}
}

// Finish adds up the passes of all ranks, and reports bad rows.
func (p *Pass) Finish(ctx context.Context) (err error) {
	if p.Counts, err = p.Total(ctx, p.env.Ranks); err == nil {
		p.warn()
	}
	return err
}

// cells reads one column of a batch row by row. Without a column every cell is empty.
type cells struct {
	batch  *table.Batch
	column *table.Column
	cursor int
	joined []byte
}

// cellsOf finds a column by its name, or else by its role unless that is Plain.
func cellsOf(b *table.Batch, s columnFinder, name string, role table.Role) *cells {
	i := -1
	if name != "" {
		i = s.Column(name)
	}
	if i < 0 && role != table.Plain {
		i = slices.IndexFunc(b.Columns, func(c table.Column) bool { return c.Role == role })
	}
	if i < 0 {
		return &cells{}
	}
	return &cells{batch: b, column: &b.Columns[i]}
}

// value returns a row's cell, which may be typed, with its value. Several are joined as labels are.
func (c *cells) value(row int) ([]byte, float64) {
	if c.column != nil {
		if from, to := c.column.CellsOf(row, &c.cursor); to-from == 1 {
			return c.batch.Cell(c.column.Cells[from]), c.column.Values.At(from)
		}
	}
	return c.joinedBy(row, table.LabelSeparator), 0
}

// at returns a row's cell as text; several are joined by spaces.
func (c *cells) at(row int) []byte {
	text := c.joinedBy(row, " ")
	if c.column != nil && c.column.Role == table.Label {
		return bytes.ReplaceAll(text, []byte(table.LabelSeparator), []byte(" "))
	}
	return text
}

func (c *cells) joinedBy(row int, separator string) []byte {
	if c.column == nil {
		return nil
	}
	from, to := c.column.CellsOf(row, &c.cursor)
	c.joined = c.joined[:0]
	for i, span := range c.column.Cells[from:to] {
		if i > 0 {
			c.joined = append(c.joined, separator...)
		}
		c.joined = table.AppendText(c.joined, c.batch.Cell(span), c.column.Values.At(from+i))
	}
	return c.joined
}

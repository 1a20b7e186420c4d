package score

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// PredictOptions shape the output of Predict.
type PredictOptions struct {
	Keep      []string // input columns to copy, before the prediction
	Explain   int      // how many contributions to add after it
	Top       int      // if positive, so many classes with their probabilities stand for it
	Group     string   // a column; if it is named, Top instead counts the rows to write for each of its values
	Threshold *float64
	Layout    Layout
}

// Layout turns the cells of predictions into bytes. Its methods may be called at once.
type Layout interface {
	// Begin returns what comes before the rows. It is called first.
	Begin(names []string) []byte
	// AppendCell appends a row's cell in a column, with whatever goes around it.
	AppendCell(dst []byte, column int, cell []byte, number bool) []byte
}

// Predicted counts the rows that Predict wrote and passed over.
type Predicted struct {
	Rows    int64 `json:"rows"`
	Skipped int64 `json:"skipped_rows"`
}

// Predict writes a prediction for each row, in order, in constant memory. With a Group it holds the best rows
// until the end.
func Predict(ctx context.Context, r run.Runtime, m *model.Model, in ingest.Input, o PredictOptions, w io.Writer) (Predicted, error) {
	env, err := run.Start(r)
	if err != nil {
		return Predicted{}, err
	}
	defer env.Close()
	threshold, err := Threshold(m, o.Threshold)
	if err != nil {
		return Predicted{}, err
	}
	if o.Explain > 0 && !m.CanExplain() {
		return Predicted{}, usage.Errorf("--explain needs a linear model, trees or a factorisation machine without --layers")
	}
	p := NewPass(env, m, in.SkipBadRows)
	var best *bestRows
	if o.Group != "" {
		if best, err = newBestRows(p, o); err != nil {
			return Predicted{}, err
		}
		if o.Top = 0; !ingest.HasName(o.Keep, o.Group) {
			o.Keep = append([]string{o.Group}, o.Keep...)
		}
	}
	if o.Top > 0 && m.Task() == task.Regression {
		return Predicted{}, usage.Errorf("--top lists classes, and the model predicts a number")
	}
	p.everyRow, p.watch = true, m.NewWatch()
	sources, err := p.open(ctx, in, o.Keep)
	if err != nil {
		return Predicted{}, err
	}
	// The header waits for the first rows, so that data which does not fit prints nothing.
	header := o.Layout.Begin(outputNames(m, o))
	lines, found := make([]line, env.Threads), make([]atomic.Bool, len(o.Keep))
	err = p.run(ctx, sources, func(worker int, b *table.Batch) (rowHandler, error) {
		scorer, out := p.Scorers[worker], &lines[worker]
		out.layout, out.text = o.Layout, out.text[:0]
		var keys *cells
		if best != nil {
			var err error
			if keys, err = best.column.in(b, scorer); err != nil {
				return nil, err
			}
		}
		kept := make([]*cells, len(o.Keep))
		for i, name := range o.Keep {
			kept[i] = cellsOf(b, scorer, name, table.Plain)
			if kept[i].column != nil {
				found[i].Store(true)
			} else if b.Naming != table.ByKey {
				return nil, usage.Errorf("%s has no column %s to keep", b.Origin.Path, table.Quote(name))
			}
		}
		return func(row int, scores []float64) error {
			out.column = 0
			for _, c := range kept {
				out.add(c.at(row), false)
			}
			prediction := m.Predict(scores, threshold)
			if o.Top > 0 {
				out.addTop(m, prediction, o.Top)
			} else {
				out.addPrediction(m, prediction, threshold)
			}
			if o.Explain > 0 {
				out.addReasons(scorer.Explain(prediction, o.Explain), o.Explain)
			}
			if best != nil {
				best.add(worker, bytes.TrimSpace(keys.at(row)), prediction, len(out.text))
			}
			return nil
		}, nil
	}, func(worker int) error {
		if best != nil {
			best.flush(worker, lines[worker].text)
			return nil
		}
		_, err := w.Write(append(header, lines[worker].text...))
		header = header[:0]
		return err
	})
	if err == nil && best != nil {
		err = best.column.check(p)
	}
	if err != nil {
		return Predicted{}, err
	}
	for i, name := range o.Keep {
		if !found[i].Load() && p.Rows > 0 {
			env.Warnf("no row has the column %s to keep", table.Quote(name))
		}
	}
	p.warn()
	done := Predicted{p.Rows, p.Skipped.Rows}
	if _, err = w.Write(header); err == nil && best != nil {
		done.Rows, err = best.write(w)
	}
	return done, err
}

func outputNames(m *model.Model, o PredictOptions) []string {
	names := slices.Clone(o.Keep)
	switch {
	case o.Top > 0:
		for i := range min(o.Top, len(m.Label.Classes)) {
			names = append(names, "prediction_"+strconv.Itoa(i+1), "probability_"+strconv.Itoa(i+1))
		}
	case m.Task() == task.Binary:
		names = append(names, "prediction", "probability")
	default:
		names = append(names, "prediction")
		for _, class := range m.Label.Classes {
			names = append(names, "p_"+class)
		}
	}
	for i := range o.Explain {
		names = append(names, "feature_"+strconv.Itoa(i+1), "contribution_"+strconv.Itoa(i+1))
	}
	return names
}

// line collects one goroutine's output.
type line struct {
	layout     Layout
	text, cell []byte
	column     int
	top        []model.Ranked
}

func (l *line) add(cell []byte, number bool) {
	l.text = l.layout.AppendCell(l.text, l.column, cell, number)
	l.column++
}

func (l *line) addText(text string) {
	l.cell = append(l.cell[:0], text...)
	l.add(l.cell, false)
}

func (l *line) addNumber(x float64) {
	l.cell = table.AppendNumber(l.cell[:0], x, 64)
	l.add(l.cell, true)
}

func (l *line) addPrediction(m *model.Model, p model.Prediction, threshold float64) {
	if m.Label.Several {
		l.addLabels(m, p, threshold)
	} else if p.Class >= 0 {
		l.addText(m.Label.Classes[p.Class])
	}
	if p.Probabilities == nil {
		l.addNumber(p.Value)
	}
	for _, probability := range p.Probabilities {
		l.addNumber(probability)
	}
}

func (l *line) addLabels(m *model.Model, p model.Prediction, threshold float64) {
	l.cell = l.cell[:0]
	for class := range m.Labels(p, threshold) {
		if len(l.cell) > 0 {
			l.cell = append(l.cell, cmp.Or(m.Label.Separator, ",")...)
		}
		l.cell = append(l.cell, m.Label.Classes[class]...)
	}
	l.add(l.cell, false)
}

func (l *line) addTop(m *model.Model, p model.Prediction, k int) {
	l.top = m.Top(l.top, p, k)
	for _, r := range l.top {
		l.addText(m.Label.Classes[r.Class])
		l.addNumber(r.Probability)
	}
}

func (l *line) addReasons(reasons []model.Contribution, n int) {
	for _, c := range reasons {
		l.addText(c.Feature)
		l.addNumber(c.Value)
	}
	for range n - len(reasons) {
		l.add(nil, false)
		l.add(nil, true)
	}
}

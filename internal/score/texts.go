package score

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/run"
)

// Texts is rows of text for word vectors.
type Texts struct {
	Input   ingest.Input
	Columns []string // that have the text, or none for the obvious one
	Keep    []string
}

// TextColumns returns the columns named, or else the one that is prose, is called text, or is alone.
func TextColumns(path string, fields []table.Field, named []string) (chosen []int, err error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
		obvious := f.Form == table.Prose || table.Key(f.Name) == "text" || len(fields) == 1 && f.Form != table.Sparse
		if ingest.HasName(named, f.Name) || len(named) == 0 && obvious {
			chosen = append(chosen, i)
		}
	}
	if len(named) == 0 && len(chosen) == 0 && len(fields) > 0 {
		return nil, usage.Errorf("%s has the columns %s; name the text with --text COLUMN, "+
			"or give --input-format text to read whole lines", path, feature.QuoteList(names))
	}
	return chosen, nil
}

// textRow is a row of a textPass.
type textRow struct {
	number int       // in its batch
	vector []float32 // zero unless known
	known  bool      // some word of it is
	// Each is read once a row, so shown has the columns of text again.
	text, shown, kept []*cells
}

// textPass gives rows their vectors, in constant memory.
type textPass struct {
	Texts
	ingest.Counts
	env     *run.Env
	tokens  *vectors.Tokens
	found   []atomic.Bool // by name among Columns and Keep
	unknown atomic.Int64  // rows without a known word
}

// run calls visit for each row, and flush after each batch, in the order of the data and before the rows are counted.
func (p *textPass) run(ctx context.Context, visit func(worker int, r *textRow), flush func(worker int) error) error {
	names := slices.Concat(p.Columns, p.Keep)
	p.found = make([]atomic.Bool, len(names))
	o := format.Options{Names: names, Prose: len(names) == 0, KeepEmptyRows: true}
	o.Spare = func(name string) bool { return !ingest.HasName(names, name) && table.Key(name) != "text" }
	sources, _, err := ingest.Sources(ctx, p.env, p.Input, o, "reading", func(set *colstore.Dataset, f table.Field) bool {
		return !o.Spare(f.Name) || f.Form == table.Prose || len(set.Fields) == 1
	})
	encoders := make([]*vectors.Encoder, p.env.Threads)
	for i := range encoders {
		encoders[i] = p.tokens.NewEncoder()
	}
	for i := 0; i < len(sources) && err == nil; i++ {
		err = table.Each(ctx, sources[i], len(encoders), func(worker int, b *table.Batch) error {
			return p.encode(b, encoders[worker], func(r *textRow) { visit(worker, r) })
		}, func(worker int, b *table.Batch) error {
			defer func() { p.Rows += int64(b.Rows) }()
			p.Skipped.Merge(b.Skipped)
			return flush(worker)
		})
	}
	if err != nil {
		return ingest.WithRemedy(err)
	}
	ingest.WarnOfSkipped(p.env, p.Skipped)
	for i, name := range names {
		if !p.found[i].Load() && p.Rows > 0 {
			return usage.Errorf("no row has the column %s", table.Quote(name))
		}
	}
	return nil
}

func (p *textPass) encode(b *table.Batch, encoder *vectors.Encoder, visit func(*textRow)) error {
	if b.Rows == 0 {
		return nil
	}
	r, err := p.bind(b)
	if err != nil {
		return err
	}
	for r.number = range b.Rows {
		encoder.Reset()
		for _, c := range r.text {
			encoder.Add(c.at(r.number))
		}
		if r.vector, r.known = encoder.Vector(); !r.known {
			p.unknown.Add(1)
		}
		visit(r)
	}
	return nil
}

// bind finds a batch's columns.
func (p *textPass) bind(b *table.Batch) (*textRow, error) {
	r, fields := new(textRow), make([]table.Field, len(b.Columns))
	for i := range fields {
		fields[i] = b.Columns[i].Field
	}
	chosen, err := TextColumns(b.Origin.Path, fields, p.Columns)
	if err != nil {
		return nil, err
	}
	for _, i := range chosen {
		r.text = append(r.text, &cells{batch: b, column: &b.Columns[i]})
		r.shown = append(r.shown, &cells{batch: b, column: &b.Columns[i]})
	}
	for i, name := range slices.Concat(p.Columns, p.Keep) {
		c := &cells{batch: b}
		if j := slices.IndexFunc(fields, func(f table.Field) bool { return table.Key(f.Name) == table.Key(name) }); j >= 0 {
			c.column = &b.Columns[j]
			p.found[i].Store(true)
		} else if b.Naming != table.ByKey {
			return nil, usage.Errorf("%s has no column %s", b.Origin.Path, table.Quote(name))
		}
		if i >= len(p.Columns) {
			r.kept = append(r.kept, c)
		}
	}
	return r, nil
}

// EncodeTexts writes a vector for each row, in order.
func EncodeTexts(ctx context.Context, r run.Runtime, v *vectors.Vectors, texts Texts, layout Layout, w io.Writer) (
	Predicted, error) {
	env, err := run.Start(r)
	if err != nil {
		return Predicted{}, err
	}
	defer env.Close()
	names := slices.Clone(texts.Keep)
	for k := range v.Dim {
		names = append(names, "d"+strconv.Itoa(k+1))
	}
	header, lines := layout.Begin(names), slices.Repeat([]line{{layout: layout}}, env.Threads)
	p := &textPass{Texts: texts, env: env, tokens: v.ByToken()}
	err = p.run(ctx, func(worker int, r *textRow) {
		out := &lines[worker]
		out.column = 0
		for _, c := range r.kept {
			out.add(c.at(r.number), false)
		}
		for _, x := range r.vector {
			out.cell = strconv.AppendFloat(out.cell[:0], float64(x), 'g', -1, 32)
			out.add(out.cell, true)
		}
	}, func(worker int) error {
		_, err := w.Write(append(header, lines[worker].text...))
		header, lines[worker].text = header[:0], lines[worker].text[:0]
		return err
	})
	if err != nil {
		return Predicted{}, err
	}
	if unknown := p.unknown.Load(); unknown > 0 {
		env.Warnf("the vectors know no word of %d of the %s; those get zeros", unknown, plural.Count(p.Rows, "text"))
	}
	_, err = w.Write(header)
	return Predicted{Rows: p.Rows, Skipped: p.Skipped.Rows}, err
}

// Document is a row that is near a query.
type Document struct {
	Row        int64 // counted from 1
	Similarity float64
	Text       string
	Kept       []string
}

// nearest is the best documents so far, and some others.
type nearest struct {
	documents []Document
	n         int
	least     float64 // the similarity that n of them have reached
}

func (l *nearest) add(d Document) {
	if l.documents = append(l.documents, d); len(l.documents)/2 >= l.n {
		l.trim()
	}
}

func (l *nearest) trim() {
	slices.SortStableFunc(l.documents, func(a, b Document) int { return cmp.Compare(b.Similarity, a.Similarity) })
	if len(l.documents) >= l.n {
		l.documents, l.least = l.documents[:l.n], l.documents[l.n-1].Similarity
	}
}

// Search returns the n rows whose vectors are nearest to a query's by cosine. Of equal ones the earlier come first.
func Search(ctx context.Context, r run.Runtime, v *vectors.Vectors, texts Texts, query string, n int) (
	[]Document, error) {
	tokens := v.ByToken()
	encoder := tokens.NewEncoder()
	encoder.Add([]byte(query))
	wanted, known := encoder.Vector()
	if !known {
		return nil, fmt.Errorf("the vectors know no word of %s; use other words, or train them with --chars",
			table.Quote(query))
	}
	env, err := run.Start(r)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	all := nearest{n: n, least: math.Inf(-1)}
	batches := slices.Repeat([]nearest{all}, env.Threads)
	p := &textPass{Texts: texts, env: env, tokens: tokens}
	err = p.run(ctx, func(worker int, r *textRow) {
		if similarity := vectors.Dot(wanted, r.vector); r.known && similarity > batches[worker].least {
			batches[worker].add(r.document(similarity))
		}
	}, func(worker int) error {
		for _, d := range batches[worker].documents {
			d.Row += p.Rows
			all.add(d)
		}
		batches[worker] = nearest{n: n, least: all.least}
		return nil
	})
	if err == nil && p.Rows == 0 {
		err = texts.Input.ErrNoRows()
	}
	all.trim()
	return all.documents, err
}

// document has the row's number in its batch.
func (r *textRow) document(similarity float64) Document {
	d := Document{Row: int64(r.number + 1), Similarity: similarity}
	var texts []string
	for _, c := range r.shown {
		texts = append(texts, string(c.at(r.number)))
	}
	for _, c := range r.kept {
		d.Kept = append(d.Kept, string(c.at(r.number)))
	}
	d.Text = strings.Join(texts, " ")
	return d
}

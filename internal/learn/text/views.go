package text

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/feature/tfidf"
)

// view is the rows under some terms.
type view struct {
	name    string
	terms   []*feature.Term // of the training's pipeline, where they lie together
	corpus  *tfidf.Corpus   // nil for the columns that are no texts
	scale   float64         // by which the matrix's values are larger than the terms'
	matrix  *matrix.Chunked
	totals  *onevsrest.Totals // nil if no member is naive Bayes
	members []*member
	held    *matrix.Chunked // the held-out rows
}

// member is a way to fit a view.
type member struct {
	method onevsrest.Method
	weight float64 // in the stack
}

// defaultChars is the runs that are tried on up to maxCharsText bytes of text. Beyond that they gain little over
// words, and they take ten times the work.
var defaultChars = feature.CharRange{Shortest: 1, Longest: 5}

const maxCharsText = 64 << 20

// fewerKeys are the remedies for a lack of memory.
var fewerKeys = []string{"use single words with --ngrams 1", "do without runs of characters (--chars none)"}

// charsFor returns the runs to try on so many bytes of text, and whether those are too many for the default.
func (t *training) charsFor(bytes int) (_ feature.CharRange, tooMany bool) {
	if config.Chars.Given(t.options) || config.Chars.Inherited(t.options) {
		return config.CharsOf(t.options), false
	}
	if bytes > maxCharsText {
		return feature.CharRange{}, true
	}
	return defaultChars, false
}

func (t *training) chooseChars() feature.CharRange {
	bytes := 0
	for row := range t.rows.Labels {
		bytes += t.size(row)
	}
	chars, tooMany := t.charsFor(bytes)
	if tooMany {
		t.env.Note("there is so much text that runs of characters are not tried (--chars)")
	}
	return chars
}

// makeViews builds every view's matrix, and lets go of the dataset.
func (t *training) makeViews(ctx context.Context) error {
	d, budget := t.design, t.env.Budget
	t.style.Chars = t.chooseChars()
	t.pipeline = &feature.Pipeline{Columns: d.Pipeline.Columns, Terms: slices.Clone(d.WholePipeline().Terms)}
	if t.pipeline.Features() > 0 {
		t.views = []*view{{name: "the columns that are no texts", terms: d.Pipeline.Terms}}
	}
	if err := t.countTexts(ctx); err != nil {
		return err
	}
	budget.Release(d.Release())
	budget.Cells.Close()
	if err := t.reserveMemory(); err != nil {
		return err
	}
	t.scratch = make([]matrix.Rows, t.env.Workers.Size())
	for _, v := range t.views {
		var err error
		if v.corpus == nil {
			err = t.fillOthers(v)
		} else {
			v.matrix, err = v.corpus.Matrix(ctx, v.terms[0], t.env.Workers, budget.Derived, t.scratch)
		}
		if err != nil {
			return err
		}
		v.members = []*member{{method: onevsrest.SVM}}
	}
	return t.env.Workers.ForErr(ctx, len(t.views), func(_, i int) (err error) {
		if v := t.views[i]; v.terms[0].IDF != nil {
			v.members = append(v.members, &member{method: onevsrest.Complement}, &member{method: onevsrest.Multinomial})
			v.totals, err = onevsrest.NewTotals(ctx, v.matrix, &t.examples)
		}
		return err
	})
}

// countTexts adds the views of the texts, without their matrices.
func (t *training) countTexts(ctx context.Context) error {
	var parts []feature.Part
	for i, c := range t.design.Columns {
		if c.HasOneText() {
			parts = append(parts, apart(feature.TextParts(i, t.style))...)
		}
	}
	budget, corpora := t.env.Budget, make([]*tfidf.Corpus, len(parts))
	var mu sync.Mutex
	held := make([]int64, len(parts))
	err := t.env.Workers.ForErr(ctx, len(parts), func(_, i int) (err error) {
		require := func(bytes int64) error {
			mu.Lock()
			defer mu.Unlock()
			held[i] = bytes
			total := int64(0)
			for _, some := range held {
				total += some
			}
			return budget.Require(total, "the "+t.describePart(parts[i]), fewerKeys...)
		}
		texts := tfidf.Texts{At: func(row int) []byte { return t.text(parts[i].Column, row) }, Firsts: t.firsts}
		corpora[i], err = tfidf.Count(ctx, parts[i], texts, tfidf.Options{
			MinRows: t.design.MinRows(), Pool: budget.Derived, Require: require,
		})
		if err != nil {
			return err
		}
		return require(corpora[i].Size())
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		name := t.describePart(parts[i])
		t.addView("tf-idf of "+name, corpora[i], feature.ByTFIDF)
		if parts[i].Op == feature.Words {
			t.addView("counts of "+name, corpora[i], feature.ByLength)
		}
		err = budget.Reserve(corpora[i].Size(), "the "+name, fewerKeys...)
	}
	return err
}

// apart divides runs of characters into short and long ones. Which say more depends on the script and the task.
func apart(parts []feature.Part) []feature.Part {
	const short = 3
	last := len(parts) - 1
	if chars := parts[last].Chars; chars.Shortest <= short && chars.Longest > short {
		parts = append(parts, parts[last])
		parts[last].Chars.Longest, parts[last+1].Chars.Shortest = short, short+1
	}
	return parts
}

func (t *training) describePart(p feature.Part) string {
	column := table.Quote(t.pipeline.Columns[p.Column].Name)
	if p.Op == feature.Chars {
		return "runs of " + p.Chars.String() + " characters of column " + column
	}
	return "words and phrases of column " + column
}

func (t *training) addView(name string, corpus *tfidf.Corpus, scaling feature.Scaling) {
	if corpus.Keys.Len() > 0 {
		term := corpus.Term(scaling)
		t.pipeline.Append(term)
		t.views = append(t.views, &view{name: name, terms: []*feature.Term{term}, corpus: corpus, scale: 1})
	}
}

// features returns the number of the view's.
func (v *view) features() int {
	last := v.terms[len(v.terms)-1]
	return last.First + last.Keys.Len() - v.terms[0].First
}

// fillOthers makes the matrix of the columns that are no texts. Its rows have the mean squared length 1.
func (t *training) fillOthers(v *view) error {
	all, squares := &t.rows.Others, 0.0
	for _, x := range all.Values {
		squares += float64(x) * float64(x) // the product is exact, fused or not
	}
	v.scale = math.Sqrt(float64(len(all.Ends)) / cmp.Or(squares, 1))
	v.matrix = matrix.NewChunked(v.features(), t.firsts)
	var rows matrix.Rows
	for chunk := range v.matrix.Chunks {
		rows.Reset()
		for row := t.firsts[chunk]; row < t.firsts[chunk+1]; row++ {
			rows.Append(all.Row(row))
		}
		for i, x := range rows.Values {
			rows.Values[i] = float32(float64(x) * v.scale)
		}
		if err := v.matrix.Put(t.env.Budget.Derived, chunk, &rows); err != nil {
			return err
		}
	}
	return nil
}

package model_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/testenv"
)

// This file holds the Scorer's fast paths to feature.Row, on random models and values.

type generator struct{ *rand.Rand }

func pick[T any](d generator, from ...T) T { return from[d.IntN(len(from))] }

func (d generator) number() float64 {
	x := pick(d, float64(d.IntN(8)), float64(d.IntN(200)-100), float64(d.IntN(1e9)), float64(d.IntN(64))/8, math.Ldexp(1, d.IntN(20)-10),
		pick(d, 0, 0.1, 5e-324, 1e-300, 1e15, 1e22, 1<<53, 99999999, math.MaxFloat64))
	if d.IntN(8) == 0 && x < math.MaxFloat64 {
		x = math.Nextafter(x, pick(d, -math.MaxFloat64, math.MaxFloat64))
	}
	return x * pick(d, 1.0, 1, 1, -1)
}

func (d generator) word() string {
	return pick(d, strconv.Itoa(d.IntN(300)), fmt.Sprintf("%08x", d.IntN(20)*77777777), fmt.Sprint("a long category ", d.IntN(4)), pick(d,
		"", "a", "a\x00", "\x00", "ab", "abc", " abc\t", " ab", "ab ", "\u00a0abc", "abcdefgh", "abcdefghi", "true", "True", "FALSE", "false", "é", "e\u0301", "\xff",
		"7", "07", "7.0", "7.", "+7", "-7", "$7", "7%", "$", "0", "-0", "00", "1.5", "1.50", "NA", "a.0", "a/b",
		"AB", "Abc", "É", "null", `\N`, "t", "NO", "1", "1.5e+00"))
}

// value returns something for a column; rarely, something that it refuses.
func (d generator) value(c *feature.Column, depth int) any {
	x := d.number()
	switch {
	case d.IntN(10) == 0:
		return pick[any](d, nil, "", math.NaN())
	case d.IntN(3000) == 0:
		return pick[any](d, "word", math.Inf(1), []int{1, 2}, "1e999", json.Number("1e999"), "1\x00", "1:")
	case depth == 0 && c.Kind == feature.Sparse && d.IntN(2) == 0:
		values := map[string]float64{}
		for range d.IntN(12) {
			values[pick(d, strconv.Itoa(d.IntN(30)), "é", "e\u0301", "a long feature")] = d.NormFloat64()
		}
		return values
	case depth == 0 && c.Many:
		list := make([]any, d.IntN(5))
		for i := range list {
			list[i] = d.value(c, 1)
		}
		return list
	case c.Kind == feature.Date:
		return fmt.Sprintf("2024-%02d-13 %02d:00:00", 1+d.IntN(12), d.IntN(24))
	case c.Kind == feature.Text:
		return d.word() + " " + d.word()
	case c.Kind == feature.Numeric || d.IntN(5) == 0:
		whole := int64(max(-1e18, min(x, 1e18)))
		return pick[any](d, x, int(whole), whole+1, int32(whole), float32(whole)/10, int64(math.MaxInt64), json.Number(fmt.Sprint(x)), json.Number(fmt.Sprint(whole)),
			fmt.Sprint(x), fmt.Sprintf("%03d", whole), fmt.Sprint(" $", whole), "n/a")
	}
	return pick[any](d, d.word(), d.word(), d.word(), d.word(), d.IntN(2) == 0)
}

func (d generator) column(index int, tabular bool) (*feature.Column, []feature.Part) {
	c := &feature.Column{Name: fmt.Sprint(pick(d, "C", "A longer name "), index), Kind: pick(d, feature.Numeric, feature.Categorical)}
	if !tabular {
		c.Kind = pick(d, c.Kind, c.Kind, feature.Sparse, feature.Text, feature.Date)
		c.Many = c.Kind == feature.Sparse || d.IntN(5) == 0
	}
	parts := map[feature.Kind][]feature.Part{
		feature.Categorical: {{Op: feature.Category}}, feature.Sparse: {{Op: feature.Category}},
		feature.Text: {{Op: feature.Words, Ngrams: 2, Tokenizer: token.Version}}, feature.Date: {{Op: feature.Hour}, {Op: feature.Month}},
	}[c.Kind]
	c.ByValue = c.Kind == feature.Categorical && d.IntN(2) == 0
	if c.Kind != feature.Sparse && d.IntN(3) > 0 {
		c.Version, c.Boolean = feature.Version, d.IntN(4) == 0
		c.AnyCase = c.Kind == feature.Categorical && !c.ByValue && d.IntN(4) > 0
		c.Single, c.Range = d.IntN(2) == 0, []float64{-5, 70.3}
	}
	for c.Kind == feature.Numeric && d.IntN(5) > 0 {
		p := feature.Part{Op: pick(d, feature.Bins, feature.Exact, feature.Log2, feature.Linear), Center: 3, Spread: pick(d, 0, 2.5)}
		for p.Op == feature.Bins && len(p.Edges) < 60 && d.IntN(12) > 0 {
			p.Edges = append(p.Edges, d.number())
		}
		slices.Sort(p.Edges)
		parts = append(parts, p)
	}
	for i := range parts {
		parts[i].Column = index
	}
	return c, parts
}

func (d generator) row(r *feature.Pipeline) map[string]any {
	row := map[string]any{"y": 1}
	for _, c := range r.Columns {
		row[c.Name] = d.value(c, 0)
	}
	return row
}

// varyKeys sometimes changes the case of a row's keys, drops its nils, or adds a key.
func (d generator) varyKeys(row map[string]any) map[string]any {
	how, other := d.IntN(12), map[string]any{}
	for name, value := range row {
		if how == 0 {
			name = strings.ToUpper(name) + " "
		}
		if how != 1 || value != nil {
			other[name] = value
		}
	}
	if how == 2 {
		other[fmt.Sprint("extra", d.IntN(100))] = 1
	}
	return other
}

// model returns one whose keys are some of those that random rows have.
func (d generator) model(t *testing.T, tabular bool) *model.Model {
	r := new(feature.Pipeline)
	var terms []*feature.Term
	for i := range pick(d, 1, 3, 6, 6, 6, 70) {
		c, parts := d.column(i, tabular)
		for _, p := range parts {
			terms = append(terms, &feature.Term{Parts: []feature.Part{p}})
		}
		r.Columns = append(r.Columns, c)
	}
	if n := len(terms); !tabular && n > 0 {
		terms = append(terms, &feature.Term{Parts: slices.Concat(pick(d, terms...).Parts, pick(d, terms...).Parts)})
		a, b := d.IntN(n), d.IntN(n)
		terms[a], terms[b] = terms[b], terms[a]
	}
	testenv.Must(t, r.Check())
	feature.NewEncoder(&feature.Pipeline{Columns: r.Columns}) // so that no two keys are spellings of one category
	cells := feature.NewRow(r)
	for _, term := range terms {
		seen := map[string]bool{}
		for range pick(d, 0, 3, 30, 100) {
			sample := map[string]any{}
			for _, p := range term.Parts {
				sample[r.Columns[p.Column].Name] = d.value(r.Columns[p.Column], 0)
			}
			_ = fillPlainly(cells, r, sample)
			var keys []feature.Key
			_ = cells.EachKeys(term, func(some []feature.Key) error {
				for _, k := range some {
					keys = append(keys, feature.Key{Text: bytes.Clone(k.Text)})
				}
				return nil
			})
			for _, k := range keys {
				if !seen[string(k.Text)] {
					seen[string(k.Text)] = true
					if c := r.Columns[term.Parts[0].Column]; tabular && c.AnyCase && len(k.Text) == 3 && k.Text[0] == 'a' {
						k.Text = bytes.ToUpper(k.Text)
					}
					term.Keys.Append(k.Text)
				}
			}
		}
		r.Append(term)
	}
	m := &model.Model{Label: &feature.Label{Name: "y"}, Loss: loss.Loss{Kind: loss.Squared, Outputs: pick(d, 1, 1, 3)}, Pipeline: r, Predictor: new(model.Linear), Layout: model.Layout{Naming: table.ByHeader}}
	for range m.Loss.Outputs {
		linear(m).Intercepts = append(linear(m).Intercepts, pick(d, d.NormFloat64(), math.Copysign(0, -1)))
	}
	for range m.Loss.Outputs * r.Features() {
		linear(m).Weights = append(linear(m).Weights, d.NormFloat64())
	}
	return m
}

// eachCell spells a row's values as the cells of its columns.
func eachCell(r *feature.Pipeline, row map[string]any, visit func(column int, cell []byte, value float64) error) error {
	for i, c := range r.Columns {
		f := table.Flattener{Visit: func(leaf table.Leaf) error {
			if leaf.Form != table.Sparse {
				return visit(i, leaf.Cell, 1)
			}
			value, _ := table.ParseNumber(leaf.Cell)
			return visit(i, []byte(leaf.Key), value)
		}}
		if err := f.Add(c.Name, row[c.Name]); err != nil {
			return err
		}
	}
	return nil
}

func fillPlainly(cells *feature.Row, r *feature.Pipeline, row map[string]any) error {
	cells.Reset()
	return eachCell(r, row, cells.Add)
}

// scorePlainly returns nil for a bad row.
func scorePlainly(m *model.Model, cells *feature.Row, row map[string]any) []float64 {
	if fillPlainly(cells, m.Pipeline, row) != nil {
		return nil
	}
	entries, _ := cells.Encode()
	scores := slices.Clone(linear(m).Intercepts)
	for _, e := range entries {
		for k := range scores {
			scores[k] += float64(linear(m).Weights[e.Feature*len(scores)+k] * e.Value)
		}
	}
	if slices.ContainsFunc(scores, func(x float64) bool { return math.IsInf(x, 0) || math.IsNaN(x) }) {
		return nil
	}
	return scores
}

func largestContribution(m *model.Model, row map[string]any) (largest []model.Contribution) {
	cells := feature.NewRow(m.Pipeline)
	_ = fillPlainly(cells, m.Pipeline, row)
	entries, _ := cells.Encode()
	most := 0.0
	for _, e := range entries {
		if value := e.Value * linear(m).Weights[e.Feature]; math.Abs(value) > most {
			most, largest = math.Abs(value), []model.Contribution{{Feature: m.FeatureName(e.Feature), Value: value}}
		}
	}
	return largest
}

// batchOf returns the rows that can be spelled, and their batch.
func batchOf(r *feature.Pipeline, rows []map[string]any) ([]map[string]any, *table.Batch) {
	rows = slices.DeleteFunc(rows, func(row map[string]any) bool {
		return eachCell(r, row, func(int, []byte, float64) error { return nil }) != nil
	})
	b := &table.Batch{Rows: len(rows), Naming: table.ByHeader}
	for _, c := range r.Columns {
		b.AddColumn(table.Field{Name: c.Name})
		if c.Kind == feature.Sparse {
			b.Columns[len(b.Columns)-1].Form = table.Sparse
		}
	}
	for i, row := range rows {
		_ = eachCell(r, row, func(column int, cell []byte, value float64) error {
			c := &b.Columns[column]
			x, style, typed := table.TypeNumber(cell)
			if typed && c.Form != table.Sparse && i%2 == 0 && bytes.Equal(table.Respell(cell), cell) {
				cell, value = table.AppendNumberTemplate(nil, style, false), x
			}
			c.Cells, c.Rows, c.Values = append(c.Cells, b.AddText(cell)), append(c.Rows, uint32(i)), append(c.Values, value)
			return nil
		})
	}
	for i, c := range b.Columns {
		if len(c.Rows) == b.Rows && len(slices.Compact(slices.Clone(c.Rows))) == b.Rows {
			b.Columns[i].Rows = nil
		}
	}
	b.Pad()
	return rows, b
}

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

func TestFastPathsAgreeWithThePlainOne(t *testing.T) {
	good, bad := 0, 0
	for seed := range uint64(60) {
		d := generator{rand.New(rand.NewPCG(seed, 0))}
		m := d.model(t, seed%2 == 0)
		rows := make([]map[string]any, min(feature.BlockRows+9, 1500/len(m.Pipeline.Columns)))
		for i := range rows {
			rows[i] = d.row(m.Pipeline)
		}
		rows, b := batchOf(m.Pipeline, rows)
		plain, ofValues, ofBatch := feature.NewRow(m.Pipeline), m.NewScorer(), m.NewScorer()
		testenv.Must(t, ofBatch.Bind(b))
		for i, row := range rows {
			want := scorePlainly(m, plain, row)
			fromValues, err1 := ofValues.Values(d.varyKeys(row))
			fromBatch, err2 := ofBatch.Row(i)
			if !slices.EqualFunc(fromValues, want, sameBits) || !slices.EqualFunc(fromBatch, want, sameBits) {
				t.Fatalf("seed %d, row %#v: from values %v (%v), from the batch %v (%v), want %v", seed, row, fromValues, err1, fromBatch, err2, want)
			}
			if want == nil {
				bad++
				continue
			}
			if good++; i%8 == 0 && m.Loss.Outputs == 1 {
				if got, want := ofBatch.Explain(model.Prediction{}, 1), largestContribution(m, row); !slices.Equal(got, want) {
					t.Fatalf("seed %d, row %#v: explained by %v, want %v", seed, row, got, want)
				}
			}
		}
	}
	if bad == 0 || good < 10*bad {
		t.Errorf("%d good rows and %d bad ones test too little", good, bad)
	}
}

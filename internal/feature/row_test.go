package feature_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
	"github.com/covey-ml/covey/internal/testenv"
)

const (
	town = iota
	shop
	note
	bag
	vector
	when
)

type cell struct {
	column int
	text   []byte
	value  float64
}

var sample = []cell{
	{town, []byte("Alder"), 1}, {shop, nil, 1}, {note, []byte("Tea, tea time"), 1},
	{bag, []byte("tea"), 2}, {bag, []byte("jam"), 3}, {bag, []byte("tea"), 0.5},
	{vector, []byte("1.5"), 1}, {vector, nil, 1}, {vector, []byte("-2"), 1}, {when, []byte("2024-03-03"), 1},
}

func fill(t *testing.T, row *feature.Row, cells []cell) {
	row.Reset()
	for _, c := range cells {
		if err := row.Add(c.column, c.text, c.value); err != nil {
			t.Fatal(err)
		}
	}
}

// pipelineOf makes a term of each list of parts, with the keys that the sample row has.
func recipeOf(t *testing.T, terms ...[]feature.Part) *feature.Pipeline {
	r := &feature.Pipeline{Columns: []*feature.Column{
		{Name: "town", Kind: feature.Categorical}, {Name: "shop", Kind: feature.Categorical}, {Name: "note", Kind: feature.Text},
		{Name: "bag", Kind: feature.Sparse, Many: true}, {Name: "vector", Kind: feature.Numeric, Many: true}, {Name: "when", Kind: feature.Date},
	}}
	if err := r.Check(); err != nil {
		t.Fatal(err)
	}
	row := feature.NewRow(r)
	fill(t, row, sample)
	for _, parts := range terms {
		term, seen := &feature.Term{Parts: parts}, map[string]bool{}
		keys, err := keysOf(row, term)
		if err != nil {
			t.Fatal(err)
		}
		for _, k := range keys {
			if !seen[string(k.Text)] {
				seen[string(k.Text)] = true
				term.Keys.Append(k.Text)
			}
		}
		r.Append(term)
	}
	return r
}

func category(column int) feature.Part { return feature.Part{Column: column, Op: feature.Category} }

func words(ngrams int) feature.Part {
	return feature.Part{Column: note, Op: feature.Words, Ngrams: ngrams, Tokenizer: token.Version}
}

var terms = []struct {
	parts []feature.Part
	want  string
}{
	{[]feature.Part{category(shop)}, ""},
	{[]feature.Part{{Column: when, Op: feature.Hour}}, ""},
	{[]feature.Part{category(town), category(shop)}, ""},
	{[]feature.Part{category(bag)}, "bag^tea 2.5; bag^jam 3"},
	{[]feature.Part{{Column: vector, Op: feature.Linear}}, "vector[0] 1.5; vector[2] -2"},
	{[]feature.Part{words(2)}, "note has tea 1; note has tea tea 1; note has tea time 1; note has time 1"},
	{[]feature.Part{category(town), words(1)}, "town=Alder & note has tea 1; town=Alder & note has time 1"},
	{[]feature.Part{category(bag), category(bag)}, "bag^tea & bag^tea 6.25; bag^jam & bag^tea 7.5; bag^jam & bag^jam 9"},
	{
		[]feature.Part{category(town), category(bag), {Column: when, Op: feature.Month}},
		"town=Alder & bag^tea & when.month=March 2.5; town=Alder & bag^jam & when.month=March 3",
	},
}

func TestFeaturesOfARow(t *testing.T) {
	for _, c := range terms {
		r := recipeOf(t, c.parts)
		row := feature.NewRow(r)
		fill(t, row, sample)
		entries, err := row.Encode()
		var got []string
		for _, e := range entries {
			got = append(got, fmt.Sprint(r.Name(r.Terms[0], e.Feature), " ", e.Value))
		}
		if strings.Join(got, "; ") != c.want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, c.want)
		}
	}
}

func TestCrossedKeysKeepTheirBoundaries(t *testing.T) {
	row, seen := feature.NewRow(recipeOf(t)), map[string]bool{}
	text := strings.Repeat("a\x01", 100)
	for cut := 1; cut < len(text); cut++ {
		fill(t, row, []cell{{town, []byte(text[:cut]), 1}, {shop, []byte(text[cut:]), 1}})
		keys, err := keysOf(row, &feature.Term{Parts: []feature.Part{category(town), category(shop)}})
		if err != nil || len(keys) != 1 || seen[string(keys[0].Text)] {
			t.Fatalf("a cut at %d gives %v: %v", cut, keys, err)
		}
		seen[string(keys[0].Text)] = true
	}
}

func TestRowRefusesWhatCannotBeRead(t *testing.T) {
	row := feature.NewRow(recipeOf(t))
	fill(t, row, sample)
	for _, c := range []cell{{town, []byte("Birch"), 1}, {vector, []byte("many"), 1}, {when, []byte("soon"), 1}} {
		if err := row.Add(c.column, c.text, 1); err == nil || !strings.Contains(err.Error(), string(c.text)) {
			t.Errorf("%s: %v", c.text, err)
		}
	}
	fill(t, row, slices.Repeat([]cell{{bag, []byte("tea"), 1}}, 200))
	if _, err := keysOf(row, &feature.Term{Parts: slices.Repeat([]feature.Part{category(bag)}, 3)}); err == nil {
		t.Error("a row may have eight million combinations")
	}
}

func keysOf(row *feature.Row, term *feature.Term) (all []feature.Key, err error) {
	err = row.EachKeys(term, func(keys []feature.Key) error {
		for _, k := range keys {
			all = append(all, feature.Key{Text: slices.Clone(k.Text), Value: k.Value})
		}
		return nil
	})
	return all, err
}

// longRowPipeline knows every third of some numerals, as words, as pairs of words and in a list.
func longRowPipeline(t *testing.T, numerals int) *feature.Pipeline {
	r := &feature.Pipeline{Columns: []*feature.Column{
		{Name: "note", Kind: feature.Text}, {Name: "tags", Kind: feature.Categorical, Many: true},
	}}
	words := &feature.Term{Parts: []feature.Part{{Op: feature.Words, Ngrams: 2, Tokenizer: token.Version}}}
	tags := &feature.Term{Parts: []feature.Part{{Column: 1, Op: feature.Category}}}
	for i := 0; i < numerals; i += 3 {
		words.Keys.Append(fmt.Appendf(nil, "%d", i))
		words.Keys.Append(fmt.Appendf(nil, "%d %d", i, i+1))
		tags.Keys.Append(fmt.Appendf(nil, "%d", i))
	}
	r.Append(words)
	r.Append(tags)
	testenv.Must(t, r.Check())
	return r
}

func TestALongRowHasEachFeatureOnce(t *testing.T) {
	const numerals, rounds = 9000, 21
	r := longRowPipeline(t, numerals)
	e := feature.NewEncoder(r)
	var text []byte
	for i := range numerals * rounds {
		text = fmt.Appendf(text, "%d ", i%numerals)
		testenv.Must(t, e.Add(1, fmt.Appendf(nil, "%d", i/rounds), 1))
	}
	testenv.Must(t, e.Add(0, text, 1))
	entries, err := e.Encode()
	if err != nil || len(entries) != r.Features() {
		t.Fatalf("%d of %d features: %v", len(entries), r.Features(), err)
	}
	for j, entry := range entries {
		if entry != (feature.Entry{Feature: j, Value: 1}) {
			t.Fatalf("entry %d is %v", j, entry)
		}
	}

	e.Reset()
	e.InterruptBy(func() error { return context.Canceled })
	testenv.Must(t, e.Add(0, text, 1))
	if _, err := e.Encode(); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted row gives %v", err)
	}
}

package model_test

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/testenv"
)

// newModel returns a model of the table id,y,town,age,note,bag. In its first output the intercept
// is ½, and these features weigh 1, 2, 4, …, so that a score tells which a row has:
//
//	town=Alder, town=Birch, age, note has tea, bag^jam, town=Birch & note has tea
func newModel(kind loss.Kind, classes ...string) *model.Model {
	outputs := 1
	if kind == loss.Softmax {
		outputs = len(classes)
	}
	l := new(model.Linear)
	m := &model.Model{
		Predictor: l, Label: &feature.Label{Name: "y", Classes: classes}, Loss: loss.Loss{Kind: kind, Outputs: outputs},
		Layout: model.Layout{Naming: table.ByHeader, Columns: []string{"id", "y", "town", "age", "note", "bag"}, Features: []int{2, 3, 4, 5}},
		Pipeline: &feature.Pipeline{Columns: []*feature.Column{
			{Name: "town", Kind: feature.Categorical}, {Name: "age", Kind: feature.Numeric},
			{Name: "note", Kind: feature.Text}, {Name: "bag", Kind: feature.Sparse, Many: true},
		}},
	}
	for k := range outputs {
		l.Intercepts = append(l.Intercepts, 0.5/float64(1+k))
	}
	add := func(keys []string, parts ...feature.Part) {
		term := &feature.Term{Parts: parts, Coverage: 1, Density: 1}
		for _, key := range keys {
			for k := range outputs {
				l.Weights = append(l.Weights, math.Ldexp(float64(1-2*k), m.Pipeline.Features()+term.Keys.Len()))
			}
			term.Keys.Append([]byte(key))
		}
		m.Pipeline.Append(term)
		m.Importance = append(m.Importance, float64(len(m.Importance)))
	}
	town, note := feature.Part{Op: feature.Category}, feature.Part{Column: 2, Op: feature.Words, Ngrams: 1, Tokenizer: token.Version}
	add([]string{"Alder", "Birch"}, town)
	add([]string{"\x00"}, feature.Part{Column: 1, Op: feature.Linear})
	add([]string{"tea"}, note)
	add([]string{"jam"}, feature.Part{Column: 3, Op: feature.Category})
	add([]string{"\x05Birchtea"}, town, note)
	return m
}

func linear(m *model.Model) *model.Linear { return m.Predictor.(*model.Linear) }

var fullRow = map[string]any{"town": "Birch", "age": 0.25, "note": "tea for two", "bag": map[string]int{"jam": -2}}

const fullScore = 0.5 + 2 + 0.25*4 + 8 - 2*16 + 32

func fileOf(t testing.TB, m *model.Model) []byte {
	t.Helper()
	var file bytes.Buffer
	testenv.Must(t, m.Write(&file))
	return file.Bytes()
}

func TestFileRoundTrip(t *testing.T) {
	file := fileOf(t, newModel(loss.Softmax, "a", "b", "c"))
	m, err := model.ReadStream(bytes.NewReader(file))
	testenv.Must(t, err)
	if scores, err := m.NewScorer().Values(fullRow); err != nil || scores[0] != fullScore {
		t.Errorf("the scores are %v: %v", scores, err)
	}
	if class, err := m.Label.Parse([]byte("c")); class != 2 || err != nil || !bytes.Equal(fileOf(t, m), file) {
		t.Errorf("the model has changed; c is class %v: %v", class, err)
	}
}

func TestAnyDamageIsAnError(t *testing.T) {
	file := fileOf(t, newModel(loss.Squared))
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		for damage, data := range map[string][]byte{"cut": file[:i], "flipped": flipped} {
			if _, err := model.ReadStream(bytes.NewReader(data)); err == nil {
				t.Fatalf("a file %s at %d is read", damage, i)
			}
		}
	}
}

func TestModelThatIsNotFiniteIsNotWritten(t *testing.T) {
	m := newModel(loss.Squared)
	linear(m).Weights[3] = math.NaN()
	if err := m.Write(new(bytes.Buffer)); err == nil {
		t.Error("a NaN was written")
	}
}

// partsOf returns a file's JSON, and the keys and weights that follow it.
func partsOf(t testing.TB, m *model.Model) (header, rest []byte) {
	file := fileOf(t, m)
	_, payload, err := container.Open(bytes.NewReader(file), int64(len(file)), container.Model, 2)
	testenv.Must(t, err)
	d := container.NewDecoder(payload)
	return d.Header(), d.Take(d.Len())
}

// forge reads a file with the given content and a right checksum.
func forge(t testing.TB, header, rest []byte) (*model.Model, error) {
	var e container.Encoder
	var file bytes.Buffer
	e.Packed(header)
	if _, err := container.NewWriter(&file, container.Model, 2).Close(append(e.Data, rest...)); err != nil {
		t.Fatal(err)
	}
	return model.ReadStream(&file)
}

func TestModelThatCannotBeFollowedIsRefused(t *testing.T) {
	header, rest := partsOf(t, newModel(loss.Logistic, "a", "b"))
	if _, err := forge(t, header, rest); err != nil {
		t.Fatal(err)
	}
	for old, changed := range map[string]string{
		`"type":"linear"`: `"type":"forest"`, `"logistic"`: `"hinge"`, `"outputs":1`: `"outputs":2`, `["a","b"]`: `["a"]`,
		`"column":3`: `"column":4`, `"op":"words"`: `"op":"hour"`, `"tokenizer":`: `"tokenizer":9`, `"ngrams":1`: `"ngrams":9223372036854775807`,
		`[2,3,4,5]`: `[2,3,4,6]`, `"intercepts":[0.5]`: `"intercepts":[]`, `"terms":[`: `"terms":[null,`, `"importance":[0,`: `"importance":[`,
	} {
		text := strings.Replace(string(header), old, changed, 1)
		if _, err := forge(t, []byte(text), rest); err == nil || !json.Valid([]byte(text)) {
			t.Errorf("with %s: %v", changed, err)
		}
	}
}

func TestModelOfALaterReleaseAsksForAnUpgrade(t *testing.T) {
	header, rest := partsOf(t, newModel(loss.Logistic, "a", "b"))
	for _, c := range []struct{ old, changed, named string }{
		{`"op":"words"`, `"op":"words","stemmed":true`, `"stemmed"`},
		{`"op":"words"`, `"op":"letters"`, `"letters"`},
		{`"name":"y"`, `"name":"y","log":true`, `"log"`},
		{`"type":"linear"`, `"type":"linear","calibration":[1,2]`, `"calibration"`},
		{`"type":"linear"`, `"type":"net","network":{"layers":"embed:8,gelu,dense:1"}`, `"gelu"`},
		{`"kind":"text"`, `"kind":"place"`, `"place"`},
		{`"kind":"text"`, `"kind":"text","date_format":"julian"`, `"julian"`},
		{`"naming":1`, `"naming":3`, `"3"`},
	} {
		_, err := forge(t, bytes.Replace(header, []byte(c.old), []byte(c.changed), 1), rest)
		if err == nil || !strings.Contains(err.Error(), c.named) || !strings.HasSuffix(err.Error(), "upgrade Covey") {
			t.Errorf("with %s: %v", c.changed, err)
		}
	}
	if _, err := forge(t, header, append(slices.Clone(rest), 0)); err == nil {
		t.Error("bytes after the weights are passed over")
	}
	m, err := forge(t, bytes.Replace(header, []byte(`"rows":0`), []byte(`"seed":5,"rows":7`), 1), rest)
	if err != nil || m.Training.Rows != 7 {
		t.Errorf("with a new fact of training: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, m := range []*model.Model{newModel(loss.Poisson), newModel(loss.Exp, "a", "b"), newModel(loss.Softmax, "a", "b", "c")} {
		header, rest := partsOf(f, m)
		f.Add(header, rest)
	}
	f.Fuzz(func(t *testing.T, header, rest []byte) {
		m, err := forge(t, header, rest)
		if err != nil {
			return
		}
		s := m.NewScorer()
		if scores, err := s.Values(fullRow); err == nil {
			s.Explain(m.Predict(scores, m.Threshold), 3)
		}
		if s.Bind(batch(table.ByPosition, "c1,c2,c3,c4", "Alder,1,tea,jam")) == nil {
			_, _ = s.Row(0)
		}
		m.Importances()
		if listed := len(m.Strongest(m.Parameters())); listed != m.Nonzero() {
			t.Errorf("%d weights listed of %d", listed, m.Nonzero())
		}
	})
}

func TestWeightsByName(t *testing.T) {
	m := newModel(loss.Squared)
	linear(m).Weights[0], linear(m).Weights[2] = 0, -100
	want := []model.Weight{
		{Feature: model.Intercept, Weight: 0.5}, {Feature: "town=Birch", Weight: 2}, {Feature: "age", Weight: -100},
		{Feature: "note has tea", Weight: 8}, {Feature: "bag^jam", Weight: 16}, {Feature: "town=Birch & note has tea", Weight: 32},
	}
	if got := slices.Collect(m.All()); !slices.Equal(got, want) {
		t.Errorf("all weights are %v", got)
	}
	if got := m.Strongest(2); !slices.Equal(got, []model.Weight{want[2], want[5]}) {
		t.Errorf("the strongest are %v", got)
	}
	if got := m.Importances()[0]; got != (model.Importance{Name: "town:note", Kind: model.Cross, Importance: 4, Features: 1}) {
		t.Errorf("the most important is %v", got)
	}
}

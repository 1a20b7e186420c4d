package model_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/testenv"
)

func batch(naming table.Naming, header string, lines ...string) *table.Batch {
	b := &table.Batch{Rows: len(lines), Naming: naming, Origin: table.Origin{Path: "new.csv", Unit: "line", First: 2}}
	for name := range strings.SplitSeq(header, ",") {
		b.AddColumn(table.Field{Name: name})
	}
	for _, line := range lines {
		for i, cell := range strings.Split(line, ",") {
			b.Columns[i].Cells = append(b.Columns[i].Cells, b.AddText([]byte(cell)))
		}
	}
	b.Pad()
	return b
}

func TestBinding(t *testing.T) {
	const all = "29.5" // Alder, an age of 1, tea and jam
	for _, c := range []struct {
		trained, naming    table.Naming
		header, line, want string
	}{
		{table.ByHeader, table.ByHeader, "BAG,extra, Note ,age,town", "jam,x,tea,1,Alder", all},
		{table.ByHeader, table.ByHeader, "town,age,note,bag.jam", "Elm,n/a,,0.5", "8.5"},
		{table.ByHeader, table.ByHeader, "town,years,note,bag", "Alder,1,tea,jam", `new.csv has no column "age"`},
		{table.ByHeader, table.ByHeader, "town,age,note,bag", "Alder,old,tea,jam", `new.csv, line 2, column "age": "old" is not a number`},
		{table.ByHeader, table.ByHeader, "town,age,note,bag", "Alder,1e308,tea,jam", "too large to score"},
		{table.ByHeader, table.ByPosition, "c1,c2,c3,c4,c5,c6", "7,0,Alder,1,tea,jam", all},
		{table.ByHeader, table.ByPosition, "c1,c2,c3,c4,c5", "7,Alder,1,tea,jam", all},
		{table.ByHeader, table.ByPosition, "c1,c2,c3,c4", "Alder,1,tea,jam", all},
		{table.ByHeader, table.ByPosition, "c1,c2,c3", "Alder,1,tea", "all 6, 5 without the label, or the 4 features"},
		{table.ByPosition, table.ByHeader, "place,years,text,items", "Alder,1,tea,jam", all},
		{table.ByPosition, table.ByHeader, "bag,note,age,town", "jam,tea,1,Alder", all},
		{table.ByHeader, table.ByKey, "age,extra", "1,x", "4.5"},
		{table.ByHeader, table.ByKey, "extra", "x", "none of the model's columns"},
	} {
		m := newModel(loss.Squared)
		m.Layout.Naming = c.trained
		s := m.NewScorer()
		var scores []float64
		err := s.Bind(batch(c.naming, c.header, c.line))
		if err == nil {
			scores, err = s.Row(0)
		}
		checkScore(t, c.header+" with "+c.line, scores, err, c.want)
	}
}

func TestValues(t *testing.T) {
	s := newModel(loss.Squared).NewScorer()
	for _, c := range []struct {
		row  map[string]any
		want string
	}{
		{fullRow, fmt.Sprint(fullScore)},
		{map[string]any{"Town": "Alder", "unused": struct{}{}}, "1.5"},
		{map[string]any{"town": nil}, "0.5"},
		{map[string]any{"bag": []string{"jam", "jam", "tea"}}, "32.5"},
		{map[string]any{"bag": map[string]any{"jam": true}}, "16.5"},
		{map[string]any{"bag": map[string]any{"jam": "lots"}}, `column "bag.jam": "lots" is not a number`},
		{map[string]any{"town": []string{"Alder", "Birch"}}, "a second value"},
		{map[string]any{"age": struct{}{}}, `column "age"`},
		{map[string]any{"city": "Alder"}, "none of the model's columns"},
	} {
		scores, err := s.Values(c.row)
		checkScore(t, c.row, scores, err, c.want)
	}
}

func TestThresholdIsInclusive(t *testing.T) {
	m := newModel(loss.Logistic, "no", "yes")
	if at, over := m.Predict([]float64{0}, 0.5), m.Predict([]float64{0}, 0.51); at.Class != 1 || over.Class != 0 || over.Value != 0.5 {
		t.Errorf("at the threshold %v, and under it %v", at, over)
	}
}

func TestExplanationsSumToTheScore(t *testing.T) {
	logOdds := func(p model.Prediction, _ []float64) float64 { return math.Log(p.Value / (1 - p.Value)) }
	for _, c := range []struct {
		m     *model.Model
		score func(p model.Prediction, scores []float64) float64
	}{
		{newModel(loss.Squared), func(p model.Prediction, _ []float64) float64 { return p.Value }},
		{newModel(loss.Poisson), func(p model.Prediction, _ []float64) float64 { return math.Log(p.Value) }},
		{newModel(loss.Logistic, "a", "b"), logOdds},
		{newModel(loss.Exp, "a", "b"), logOdds},
		{newModel(loss.Softmax, "a", "b"), logOdds},
		{newModel(loss.Softmax, "a", "b", "c"), func(p model.Prediction, scores []float64) float64 { return scores[p.Class] }},
	} {
		s := c.m.NewScorer()
		scores, err := s.Values(map[string]any{"town": "Birch", "age": 0.25, "note": "tea", "bag.jam": -2.75})
		testenv.Must(t, err)
		p := c.m.Predict(slices.Clone(scores), 0.5)
		base := c.m.Predict(slices.Clone(linear(c.m).Intercepts), 0.5)
		base.Class = p.Class
		reasons, sum := s.Explain(p, 10), c.score(base, linear(c.m).Intercepts)
		for _, reason := range reasons {
			sum += reason.Value
		}
		if want := c.score(p, scores); math.Abs(sum-want) > 1e-9 || len(reasons) != 5 || reasons[0].Feature != "bag^jam" {
			t.Errorf("%v: %v and the intercept sum to %v, want %v", c.m.Loss, reasons, sum, want)
		}
	}
}

func TestMetricsAndPredictionsAgreeAtTheThreshold(t *testing.T) {
	m := newModel(loss.Logistic, "a", "b")
	for score := -6.0; score < 6; score += 0.1 {
		m.Threshold = m.Predict([]float64{score}, 0).Value
		a := metric.New(metric.Spec{Task: m.Task(), Classes: m.Label.Classes, Threshold: m.Threshold})
		a.AddBinary(true, score, 1)
		if class, right := m.Predict([]float64{score}, m.Threshold).Class, *a.Report().Accuracy; class != 1 || right != 1 {
			t.Errorf("at the threshold %v the class is %d and the accuracy %v", m.Threshold, class, right)
		}
	}
}

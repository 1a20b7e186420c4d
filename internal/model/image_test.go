package model_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/format/jsonl"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/testenv"
)

// imageModel takes images of 2×3, whose pixels weigh 1, 2, 4, … in order.
func imageModel() *model.Model {
	m := &model.Model{
		Label: &feature.Label{Name: "y"}, Loss: loss.Loss{Kind: loss.Squared, Outputs: 1}, Predictor: &model.Linear{Intercepts: []float64{0}},
		Pipeline: &feature.Pipeline{Columns: []*feature.Column{{Name: "pixels", Kind: feature.Sparse, Many: true, Shape: []int{2, 3}}}},
	}
	term := &feature.Term{Parts: []feature.Part{{Op: feature.Category}}}
	for pixel := 5; pixel >= 0; pixel-- {
		term.Keys.Append([]byte(strconv.Itoa(pixel)))
		linear(m).Weights = append(linear(m).Weights, math.Ldexp(1, pixel))
	}
	m.Pipeline.Append(term)
	return m
}

func checkScore(t *testing.T, input any, scores []float64, err error, want string) {
	t.Helper()
	if err != nil && !strings.Contains(err.Error(), want) || err == nil && fmt.Sprint(scores[0]) != want {
		t.Errorf("%v: %v, %v, want %s", input, scores, err, want)
	}
}

func TestAListIsAnImage(t *testing.T) {
	s := imageModel().NewScorer()
	for _, c := range []struct {
		image any
		want  string
	}{
		{[]float64{1, 0, 0, 0.5, 0, 1}, "37"},
		{[2][3]float32{{1, 0, 0}, {0.5, 0, 1}}, "37"},
		{[]any{[]any{1, 0, 0}, []any{json.Number("0.5"), 0, uint16(1)}}, "37"},
		{[][][]int{{{1}, {0}, {0}}, {{0}, {0}, {1}}}, "33"},
		{[]byte{255, 0, 0, 0, 0, 255}, "33"},
		{&[2][3]uint8{{255, 0, 0}, {0, 0, 255}}, "33"},
		{map[int]float64{0: 1, 3: 0.5, 5: 1}, "37"},
		{map[string]any{"3": 200}, "pixel 3 is 200, but the model takes pixels from 0 to 1"},
		{nil, "0"},
		{[]int{0, 255, 0, 0, 0, 0}, "pixel 1 is 255, but the model takes pixels from 0 to 1; divide bytes by 255"},
		{[]int{1, 0}, "has 2 numbers, but the model was trained on images of the shape [2 3], which have 6"},
		{[]any{}, "has 0 numbers"},
		{[3][2]int{}, "has the shape [3 2]"},
		{[][]int{{1, 0}, {0, 0, 0, 1}}, "differ in length"},
		{[]any{[]int{1, 0, 0, 0, 0}, 1}, "differ in length or depth"},
		{[]any{1, nil, 0, 0, 0, 0}, "pixel 1 is not a finite number"},
		{[]float64{1, 0, math.NaN(), 0, 0, 0}, "pixel 2 is not a finite number"},
		{"AAAA", "an image is a list of numbers"},
	} {
		scores, err := s.Values(map[string]any{"Pixels": c.image})
		checkScore(t, c.image, scores, err, c.want)
	}
}

func TestAListInAFileIsAnImage(t *testing.T) {
	for list, want := range map[string]string{"1 0 0 0.5 0 1": "37", "1 0 0": "has 3 numbers", "0 0 0 0 0 80": "divide bytes by 255", "0 x": "pixel 1 is not"} {
		b := &table.Batch{Rows: 1, Naming: table.ByKey}
		c := &b.Columns[b.AddColumn(table.Field{Name: "pixels", Form: table.List})]
		for cell := range strings.FieldsSeq(list) {
			c.Cells, c.Rows = append(c.Cells, b.AddText([]byte(cell))), append(c.Rows, 0)
		}
		s := imageModel().NewScorer()
		testenv.Must(t, s.Bind(b))
		scores, err := s.Row(0)
		checkScore(t, list, scores, err, want)
	}
}

func TestNestedListsInJSONLinesMustHaveTheImagesShape(t *testing.T) {
	cases := [][2]string{
		{"[[1,0,0],[0.5,0,1]]", "37"}, {"[[1,0],[0,0.5],[0,1]]", "has the shape [3 2]"}, {"[1,0,0,0.5,0,1]", "37"},
		{"[[1,0],[0,0.5,0,1]]", "differ in length"}, {"[[[1],[0],[0]],[[0.5],[0],[1]]]", "37"},
		{`{"0":1,"3":0.5}`, "5"}, {`{"3":200}`, "pixel 3 is 200"},
	}
	lines := ""
	for _, c := range cases {
		lines += `{"pixels":` + c[0] + "}\n"
	}
	b := &table.Batch{Text: []byte(lines)}
	testenv.Must(t, jsonl.Parse(&chunk.Piece{Batch: b}))
	s := imageModel().NewScorer()
	testenv.Must(t, s.Bind(b))
	for row, c := range cases {
		scores, err := s.Row(row)
		checkScore(t, c[0], scores, err, c[1])
	}
}

func TestAMapOfPixelsMustBeInTheRangeOfTraining(t *testing.T) {
	for large, want := range map[bool]string{false: "pixel 1 is 80", true: "160"} {
		m := imageModel()
		m.Training.LargePixels = large
		b := &table.Batch{Rows: 1, Naming: table.ByHeader}
		c := &b.Columns[b.AddColumn(table.Field{Name: "pixels", Form: table.Sparse})]
		c.Cells, c.Rows, c.Values = []table.Span{b.AddText([]byte("1"))}, []uint32{0}, []float64{80}
		s := m.NewScorer()
		testenv.Must(t, s.Bind(b))
		scores, err := s.Row(0)
		checkScore(t, large, scores, err, want)
	}
}

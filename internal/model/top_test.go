package model_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

func TestTopIsTheStartOfAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	m := &model.Model{Label: &feature.Label{Classes: make([]string, 40)}}
	var p model.Prediction
	var all []model.Ranked
	for class := range m.Label.Classes {
		p.Probabilities = append(p.Probabilities, float64(random.IntN(12))/12)
		all = append(all, model.Ranked{Class: class, Probability: p.Probabilities[class]})
	}
	slices.SortStableFunc(all, func(a, b model.Ranked) int { return cmp.Compare(b.Probability, a.Probability) })
	for k := 1; k < 45; k++ {
		if got := m.Top(nil, p, k); !slices.Equal(got, all[:min(k, len(all))]) {
			t.Errorf("the top %d are %v", k, got)
		}
	}
}

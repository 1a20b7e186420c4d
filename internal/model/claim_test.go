package model_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/testenv"
)

// withoutPadding returns a model file of some version that has only its index.
func withoutPadding(t *testing.T, file []byte, version uint16) []byte {
	_, index, err := container.Open(bytes.NewReader(file), int64(len(file)), container.Model, 2)
	testenv.Must(t, err)
	var bare bytes.Buffer
	_, err = container.NewWriter(&bare, container.Model, version).Close(index)
	testenv.Must(t, err)
	return bare.Bytes()
}

func TestAModelClaimsNoMoreThanItsFileJustifies(t *testing.T) {
	for name, enlarge := range map[string]func(*model.Model){
		"a long key": func(m *model.Model) {
			m.Pipeline.Terms[len(m.Pipeline.Terms)-1].Keys.Append(make([]byte, 20<<20))
			linear(m).Weights = append(linear(m).Weights, 1)
		},
		"many trees": func(m *model.Model) {
			trees, leaf := make([]tree.Tree, 500_000), []float32{1}
			for i := range trees {
				trees[i].Values = leaf
			}
			m.Predictor = &model.Trees{Intercepts: []float64{0}, Trees: trees}
		},
	} {
		m := newModel(loss.Squared)
		enlarge(m)
		file := fileOf(t, m)
		if _, err := model.ReadStream(bytes.NewReader(file)); err != nil || len(file) > 1<<17 {
			t.Errorf("with %s, the file has %d bytes: %v", name, len(file), err)
		}
		if _, err := model.ReadStream(bytes.NewReader(withoutPadding(t, file, 1))); err != nil {
			t.Errorf("with %s, version 1 needs padding: %v", name, err)
		}
		var err error
		bare := withoutPadding(t, file, 2)
		allocated := testenv.Allocated(func() { _, err = model.ReadStream(bytes.NewReader(bare)) })
		if !errors.Is(err, container.ErrDamaged) || allocated > 16<<20 {
			t.Errorf("with %s, %d bytes took %d: %v", name, len(bare), allocated, err)
		}
	}
}

package model_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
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
		if _, err := model.ReadStream(bytes.NewReader(withoutPadding(t, file, 1))); (err == nil) != (name == "a long key") {
			t.Errorf("with %s, as version 1: %v", name, err) // which had no trees
		}
		var err error
		bare := withoutPadding(t, file, 2)
		allocated := testenv.Allocated(func() { _, err = model.ReadStream(bytes.NewReader(bare)) })
		if !errors.Is(err, container.ErrDamaged) || allocated > 16<<20 {
			t.Errorf("with %s, %d bytes took %d: %v", name, len(bare), allocated, err)
		}
	}
}

// imageNet is imageModel with a net whose parameters are all 1.
func imageNet(t *testing.T, layers string) *model.Model {
	m, n := imageModel(), &model.Network{Layers: layers, Image: []int{2, 3, 1}, Spread: 1}
	testenv.Must(t, n.LayOut(6, 1))
	n.Parameters = kernel.Floats(n.Net.Size)
	kernel.Fill(n.Parameters, 1)
	m.Predictor, m.Importance = n, []float64{1}
	return m
}

func TestASmallNetWithHugeActivationsTakesLittleMemory(t *testing.T) {
	file := fileOf(t, imageNet(t, "pad:1000,conv:2x1,relu,pool:2000,dense:1"))
	for version := uint16(1); version <= 2; version++ {
		bare := withoutPadding(t, file, version)
		allocated := testenv.Allocated(func() {
			m, err := model.ReadStream(bytes.NewReader(bare))
			testenv.Must(t, err)
			scores, err := m.NewScorer().Values(map[string]any{"pixels": []float64{0, 0.5, 0, 0.25, 0, 0}})
			checkScore(t, version, scores, err, "4") // 2·(0.5 + 1) + 1
		})
		if allocated > 2<<20 {
			t.Errorf("in version %d, %d bytes took %d", version, len(bare), allocated)
		}
	}
}

func TestANetWithHugeLinesIsPadded(t *testing.T) {
	file := fileOf(t, imageNet(t, "conv:6x1,image:6x6,pad:1021,image:4x1048576,conv:2x4,image:1048573x1x2,pad:1,image:1025x6138,pool:1025,dense:1"))
	if _, err := model.ReadStream(bytes.NewReader(file)); err != nil {
		t.Error(err)
	}
	for version, opens := range map[uint16]bool{1: true, 2: false} {
		if _, err := model.ReadStream(bytes.NewReader(withoutPadding(t, file, version))); (err == nil) != opens {
			t.Errorf("without padding, version %d: %v", version, err)
		}
	}
}

package stream

import (
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// snapshot returns the model of the rows so far. The learner then has no features, until it is refilled.
func (t *training) snapshot() (*model.Model, error) {
	s, base := &t.setup, t.base
	m := &model.Model{
		Label: base.Label, Loss: base.Loss, Threshold: base.Threshold, Training: base.Training,
		Pipeline: t.plan.pipeline(), State: new(model.State),
	}
	m.Layout = withColumns(base.Layout, m.Pipeline)
	m.Training.Rows, m.Training.Objective = s.Rows, s.Loss*s.Unit*s.Spread*s.Spread
	m.Training.L2 = s.l2()
	s.Intercept, s.Terms = t.learner.Intercept, nil
	features := 0
	for i, term := range m.Pipeline.Terms {
		own := t.plan.terms[i].tally
		keys, _ := t.names.size(i)
		term.First, features = features, features+keys
		term.Coverage = float64(own.Keys-own.Unnamed) / float64(max(own.Keys, 1))
		term.Density = float64(own.Keys) / float64(max(s.Rows, 1))
		mean := own.Sum / max(s.Sampled, 1)
		m.Importance = append(m.Importance, s.Spread*math.Sqrt(max(0, own.Squares/max(s.Sampled, 1)-float64(mean*mean))))
		s.Terms = append(s.Terms, own)
	}
	weights, err := t.weights(m.Pipeline, features)
	if err != nil {
		return nil, err
	}
	m.Predictor = &model.Linear{Intercepts: []float64{t.learner.Intercept.Weight * s.Spread}, Weights: weights}
	if m.State.Header, err = json.Marshal(s); err != nil {
		return nil, errors.New("the loss is too large to compute; rescale the label or the weights")
	}
	if m.State.Blocks, err = t.drain(); err != nil {
		return nil, err
	}
	return m, t.addKeys(m.Pipeline)
}

// drain takes the features' state out of the learner. Where memory is short it goes to disk.
func (t *training) drain() (blocks []spill.Blob, err error) {
	const blockSize = online.SlotSize << 16
	short := t.learner.Size()+t.names.modelSize() > t.tableMemory()/2
	t.statePool = spill.NewPool(0)
	for data := range slices.Chunk(t.learner.Drain(), blockSize) {
		block := spill.Hold(data)
		if short {
			if block, err = t.statePool.Put(data); err != nil {
				return nil, err
			}
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// weights returns those of the named features, numbered as in a pipeline.
func (t *training) weights(p *feature.Pipeline, features int) ([]float64, error) {
	weights, next := kernel.MakeLarge[float64](features), make([]int, len(p.Terms))
	prints := kernel.View[online.Print](weights) // each is replaced by its weight
	err := t.names.each(func(term int, key []byte) error {
		prints[p.Terms[term].First+next[term]] = t.plan.terms[term].Print(key)
		next[term]++
		return nil
	})
	t.learner.Weights(weights, prints)
	for i := range weights {
		weights[i] *= t.setup.Spread
	}
	return weights, err
}

func (t *training) addKeys(p *feature.Pipeline) error {
	for i, term := range p.Terms {
		term.Keys.Grow(t.names.size(i))
	}
	return t.names.each(func(term int, key []byte) error {
		p.Terms[term].Keys.Append(key)
		return nil
	})
}

// featuresIn returns how many a state has.
func featuresIn(blocks []spill.Blob) (features int) {
	for _, block := range blocks {
		features += block.Len() / online.SlotSize
	}
	return features
}

// refill gives a learner the features of a state.
func (t *training) refill(l *online.Learner, blocks []spill.Blob) error {
	l.Reserve(featuresIn(blocks))
	var buffer []byte
	for _, block := range blocks {
		data, err := block.Bytes(&buffer)
		if err != nil {
			return err
		}
		if !l.Restore(data) {
			return t.errDamaged()
		}
	}
	return nil
}

// withColumns returns a layout in which all of a pipeline's columns are features.
func withColumns(layout model.Layout, p *feature.Pipeline) model.Layout {
	layout.Columns, layout.Features = slices.Clone(layout.Columns), nil
	places := map[string]int{}
	for i, name := range layout.Columns {
		places[table.Key(name)] = i
	}
	for _, c := range p.Columns {
		i, has := places[table.Key(c.Name)]
		if !has {
			i, layout.Columns = len(layout.Columns), append(layout.Columns, c.Name)
		}
		layout.Features = append(layout.Features, i)
	}
	slices.Sort(layout.Features)
	return layout
}

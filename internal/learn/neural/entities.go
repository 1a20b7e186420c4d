package neural

import (
	"context"
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
)

// entityFeatures is what a net knows an entity by.
type entityFeatures struct {
	named    []bool // by feature, whether it is for particular entities
	from, to uint32 // the features that each stand for one entity
}

func featuresOfEntity(pipeline *feature.Pipeline, name string) *entityFeatures {
	e, column := &entityFeatures{named: make([]bool, pipeline.Features())}, pipeline.Column(name)
	for _, term := range pipeline.Terms {
		if !term.NamesValuesOf(column) {
			continue
		}
		for j := range term.Keys.Len() {
			e.named[term.First+j] = true
		}
		if len(term.Parts) == 1 && term.Keys.Len() > int(e.to-e.from) {
			e.from, e.to = uint32(term.First), uint32(term.First+term.Keys.Len())
		}
	}
	return e
}

// of returns the feature of a row's entity, if it has one.
func (e *entityFeatures) of(features []uint32) (uint32, bool) {
	at, _ := slices.BinarySearch(features, e.from)
	if at == len(features) || features[at] >= e.to {
		return 0, false
	}
	return features[at], true
}

// isLeftOut chooses the rows of one entity in learn.Folds.
func (e *entityFeatures) isLeftOut(features []uint32) bool {
	id, has := e.of(features)
	return has && kernel.Scramble(uint64(id)+1)%learn.Folds == 0
}

// mayRetrainForEntities reports whether the net may be trained once more, to score it on new entities.
func (t *Training) mayRetrainForEntities() bool {
	plan := t.Data.Holdout
	return plan != nil && plan.Entity != nil && t.Net.prior == nil && t.Job.Shared == nil && !t.gossips()
}

// ScoreUnseen scores the held-out rows without their entities' features. If the net could know the entities by their
// other features too, it is trained anew without some, and scored on those.
func (t *Training) ScoreUnseen(ctx context.Context, r *learn.Result) error {
	plan := t.Data.Holdout
	if plan == nil || plan.Entity == nil {
		return nil
	}
	entity := featuresOfEntity(t.Net.Model.Pipeline, plan.Entity.Name)
	report, err := t.scoreWithout(ctx, t.Best, entity.named, func([]uint32) bool { return true }, t.Data.Held)
	if err != nil {
		return err
	}
	r.Unseen = &learn.Unseen{Column: plan.Entity.Name, Validation: report}
	if !t.mayRetrainForEntities() || !learn.MayRestOn(plan.Entity.Own, r.Validation, report) {
		return nil
	}
	told, err := entity.toldByOthers(t.Data.Train)
	if err != nil {
		return err
	}
	if ranks, err := t.Env.Count(ctx, told); err != nil || ranks == 0 {
		return err
	}
	t.Env.Notef("training without some values of %s, to score new ones", table.Quote(plan.Entity.Name))
	report, err = t.scoreLeftOut(ctx, entity)
	if errors.Is(err, ErrDiverged) { // which says nothing of the net that is kept
		r.Unseen = nil
		return nil
	}
	r.Unseen.Validation = report
	return err
}

// toldByOthers reports whether the features that all rows of an entity share are those of few other entities.
func (e *entityFeatures) toldByOthers(rows *dataloader.Rows) (bool, error) {
	const sampled, fewestRows, fewOthers = 4096, 4, 10
	type shared struct {
		rows     int
		features []uint32
	}
	all := make([]shared, min(e.to-e.from, sampled)) // the most frequent come first
	err := eachRow(rows, func(b *nn.Batch, row int) error {
		features, _ := b.Row(row)
		id, has := e.of(features)
		if !has || id-e.from >= sampled {
			return nil
		}
		s := &all[id-e.from]
		if s.rows++; s.rows == 1 {
			s.features = slices.Clone(features)
		}
		s.features = slices.DeleteFunc(s.features, func(j uint32) bool {
			_, found := slices.BinarySearch(features, j)
			return !found || e.named[j]
		})
		return nil
	})
	all = slices.DeleteFunc(all, func(s shared) bool { return s.rows < fewestRows })
	alike, told := map[string]int{}, 0
	for _, s := range all {
		alike[string(kernel.View[byte](s.features))]++
	}
	for _, entities := range alike {
		if entities <= fewOthers {
			told += entities
		}
	}
	return 2*told > len(all), err
}

// scoreLeftOut trains anew with no weight on some entities' rows, and scores those.
func (t *Training) scoreLeftOut(ctx context.Context, entity *entityFeatures) (*metric.Report, error) {
	pool := spill.NewPool(t.Env.Budget.Free() / 4)
	defer pool.Close()
	others, mass, met := dataloader.New(pool), 0.0, make([]float32, len(entity.named))
	err := eachRow(t.Data.Train, func(b *nn.Batch, row int) error {
		features, _ := b.Row(row)
		if entity.isLeftOut(features) {
			b.Weights[row], features = 0, nil
		}
		for _, j := range features {
			met[j] = 1
		}
		mass += float64(b.Weights[row]) * t.Data.classWeight(b.Labels[row])
		return others.Add(b, row)
	})
	if err != nil {
		return nil, err
	}
	if err := comm.AllReduceMax(ctx, t.Env.Ranks, met); err != nil {
		return nil, err
	}
	if _, err := retrain(ctx, t, others, mass); err != nil {
		return nil, err
	}
	unknown := make([]bool, len(met))
	for j := range unknown {
		unknown[j] = met[j] == 0
	}
	scored := []*dataloader.Rows{t.Data.Held}
	if t.Data.Holdout.Method == holdout.Random {
		scored = append(scored, t.Data.Train)
	}
	return t.scoreWithout(ctx, t.Parameters, unknown, entity.isLeftOut, scored...)
}

// scoreWithout scores the chosen rows of some sets as if they lacked some features.
func (t *Training) scoreWithout(ctx context.Context, parameters []float32, lacked []bool,
	chosen func(features []uint32) bool, sets ...*dataloader.Rows) (*metric.Report, error) {
	pool := spill.NewPool(t.Env.Budget.Free() / 4)
	defer pool.Close()
	masked := dataloader.New(pool)
	for _, rows := range sets {
		err := eachRow(rows, func(b *nn.Batch, row int) error {
			features, values := b.Row(row)
			if !chosen(features) {
				return nil
			}
			for i, j := range features {
				if lacked[j] {
					values[i] = 0
				}
			}
			return masked.Add(b, row)
		})
		if err != nil {
			return nil, err
		}
	}
	if err := masked.Seal(); err != nil {
		return nil, err
	}
	e, err := t.Evaluate(ctx, parameters, masked, 1)
	if err != nil {
		return nil, err
	}
	return new(e.Metrics.Report()), nil
}

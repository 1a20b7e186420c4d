package stream

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// hashRows gives each row of the batch a hash of its features.
func (e *encoder) hashRows() {
	e.hashes = e.hashes[:0]
	for row := range e.batch.Rows {
		from, to, sum := e.Starts[row], e.Starts[row+1], uint64(0)
		prints := e.Prints[from:to]
		if len(e.Values) == 0 {
			for _, fingerprint := range prints {
				sum += uint64(fingerprint)
			}
			sum *= valueFactor(1)
		} else {
			for i, x := range e.Values[from:to] {
				sum += uint64(prints[i]) * valueFactor(x)
			}
		}
		e.hashes = append(e.hashes, kernel.Scramble(sum))
	}
}

func valueFactor(x float32) uint64 { return 2*uint64(math.Float32bits(x)) + 1 }

// sampleRows adds some rows to t.byHash. Those that resuming reads again have no scores yet.
func (t *training) sampleRows(e *encoder, from, to int, scores []float64) {
	for row := from; row < to; row++ {
		if !t.byHash.Takes(e.hashes[row]) || e.Weights[row] == 0 {
			continue
		}
		r := holdout.StreamRow{Hash: e.hashes[row], Score: math.NaN(), Label: e.Labels[row], Weight: e.Weights[row]}
		if scores != nil {
			r.Score = scores[row-from]
		}
		t.byHash.Add(r)
	}
}

// earlierRows returns the sketch of the rows that the model of --init has learned.
func (t *training) earlierRows() holdout.Sketch {
	if t.job.Prior == nil || t.job.Prior.State == nil {
		return nil
	}
	return t.job.Prior.Training.Seen
}

// validate sets a result's progressive loss and its metrics, from rows that were new to the model that scored them.
func (t *training) validate(r *learn.Result) {
	const fifth, half = 5, 2
	rows, loss, how := t.latest.last(fifth), t.Loss/t.Weight, ", each scored before it was learned"
	seen := t.earlierRows().HasSomeOf(&t.byHash, len(t.byHash.Rows)-len(t.byHash.Rows)/fifth)
	h := t.held
	if h != nil && h.Effect > 0 {
		if unseen := report(h.latest.last(half), r.Model, t.setup.Spread); unseen != nil {
			r.Unseen = &learn.Unseen{Column: h.Columns[0], Validation: unseen}
		}
	}
	if h != nil && h.Effect == 0 && h.weight > 0 {
		rows, loss, how = h.latest.last(half), h.loss/h.weight, " of those that a second model held out with their copies"
		if !h.Copies {
			how = " of those that a second model held out by " + table.Quote(h.Columns[0])
		}
	} else if copies := t.scoredAsFirst(); copies.added > 0 {
		rows, loss, how = copies.last(fifth), t.meanLoss(copies.rows), " of a sample, each scored before any copy of it was learned"
	}
	r.Online.Loss, r.Validation = loss*t.setup.Spread*t.setup.Spread, report(rows, r.Model, t.setup.Spread)
	switch {
	case r.Validation == nil || config.Validate.Given(t.options):
	case seen:
		r.Holdout = &holdout.Choice{Method: holdout.Last, Splits: 1, Seen: true}
	default:
		t.env.Notef("validating on the last %s%s (--validate)", plural.Count(r.Validation.Rows, "row"), how)
	}
}

// scoredAsFirst returns the sampled rows, in which each copy has the score of the first, or none if there are no copies.
func (t *training) scoredAsFirst() (sample latest) {
	if !t.byHash.ScoreCopiesAsFirst() {
		return sample
	}
	for _, r := range t.byHash.Rows {
		if !math.IsNaN(r.Score) {
			sample.add(scored{r.Score, r.Label, r.Weight})
		}
	}
	return sample
}

// meanLoss returns that of some rows, in the learner's units.
func (t *training) meanLoss(rows []scored) float64 {
	var scores, labels []float64
	for _, r := range rows {
		scores, labels = append(scores, r.score), append(labels, r.label)
	}
	var sum, weight float64
	for i, loss := range t.meter.losses(t.setup.Settings.Loss, scores, labels) {
		sum, weight = sum+float64(loss)*rows[i].weight, weight+rows[i].weight
	}
	return sum / weight
}

// examineAs is examine for first rows that are read as a model reads them.
func (t *training) examineAs(ctx context.Context, head table.Source, m *model.Model) error {
	env, release := t.headEnv()
	defer release()
	wanted := func(f table.Field) bool {
		return f.Role == table.Label || ingest.HasName([]string{m.Label.Name}, f.Name) || m.Pipeline.Column(f.Name) >= 0
	}
	set, err := ingest.Request{Pool: env.Cells, Want: wanted}.Import(ctx, t.env, head)
	isLabel := func(f table.Field) bool { return f.Role == table.Label }
	if err != nil || set.Column(m.Label.Name) < 0 && !slices.ContainsFunc(set.Fields, isLabel) { // the pass reports that
		return err
	}
	if err := set.Load(ctx, t.env.Workers, t.env.Ranks, set.Columns()); err != nil {
		return err
	}
	rows, err := featurize.SurveyAs(ctx, env, set, featurize.Spec{}, m.Label, m.Pipeline)
	if err != nil || rows.Rows < learn.MinValidated {
		return err
	}
	return t.examine(ctx, rows)
}

// examine finds out from the first rows whether a column gives away the label, and which rows belong together.
func (t *training) examine(ctx context.Context, head *featurize.Survey) (err error) {
	if t.leak, err = learn.FindLeak(ctx, head.Table, head.Columns); err != nil {
		return err
	}
	return t.planHoldout(ctx, head)
}

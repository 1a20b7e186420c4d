package neural

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Data is a rank's rows as a net's input, made by the very code that scores them later.
type Data struct {
	Train, Held   *dataloader.Rows
	HasValidation bool      // Held is from --validate, and not from the training data
	Mass          float64   // of Train, with class weights
	Total         RowCounts // of all ranks
	Skipped       int64
	Holdout       *holdout.Plan  // nil if none of the training rows are held out
	Seen          holdout.Sketch // the rows that the trained net will have learned from

	env          *run.Env
	job          *learn.Job
	net          *Net
	pool         *spill.Pool
	staysInOrder bool   // the rows stay on the ranks that read them
	leak         string // see learn.Result
	classWeights []float64
	all          *dataloader.Rows // Train and Held, if the net is to be refitted on them
	allMass      float64
	largest      []float32 // by feature, the largest size of a value beyond ±1
	counts       []int64   // by feature, the training rows that have it; only for a factorisation machine
}

// RowCounts counts training rows, held-out rows, and the cells and weight of the former.
type RowCounts struct {
	Rows, Held, Cells int64
	Mass              float64
}

// NewData encodes a dataset, which it then releases, and the validation data. The rows stay on this rank.
func NewData(ctx context.Context, env *run.Env, job *learn.Job, net *Net, set *colstore.Dataset) (*Data, error) {
	return newData(ctx, env, job, net, set, nil)
}

func newData(ctx context.Context, env *run.Env, job *learn.Job, net *Net, set *colstore.Dataset, group *replicaGroup) (_ *Data, err error) {
	defer env.Budget.Cells.Close()
	defer set.Release()
	validation, err := job.ReadValidation(ctx, env)
	if err != nil {
		return nil, err
	}
	d := &Data{env: env, job: job, net: net, pool: env.Budget.Derived}
	return d, d.encodeAll(ctx, set, validation, group)
}

// encodeAll encodes the training data, and any validation data. group is nil on a mesh.
func (d *Data) encodeAll(ctx context.Context, set, validation *colstore.Dataset, group *replicaGroup) (err error) {
	net := d.net
	d.Train, d.Held = dataloader.New(d.pool), dataloader.New(d.pool)
	d.largest = make([]float32, net.Model.Pipeline.Features())
	if net.Network.Machine != nil {
		d.counts = make([]int64, len(d.largest))
	}
	d.classWeights, err = featurize.ClassWeights(net.Model.Label, net.Model.Training.ClassWeight)
	if err != nil {
		return err
	}
	d.HasValidation = validation != nil
	if err := d.addTraining(ctx, set, group); err != nil {
		return err
	}
	if d.HasValidation {
		pass, err := d.encode(ctx, validation.Source(validation.Columns()), func(b *nn.Batch, _ int, _ []int) error {
			return eachRowOf(b, d.Held.Add)
		})
		if err != nil {
			return fmt.Errorf("validation data: %w", err)
		}
		if err := pass.Finish(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(d.Train.Seal(), d.Held.Seal()); err != nil || group == nil || group.stages == 1 {
		return err
	}
	return d.moveHeld(ctx, group)
}

// named is a dataset's rows whose columns, loaded or not, keep the names that the schema has.
type named struct{ *colstore.Source }

func (s named) Next(b *table.Batch) error {
	err := s.Source.Next(b)
	b.Naming = max(b.Naming, table.ByHeader)
	return err
}

func (d *Data) addTraining(ctx context.Context, set *colstore.Dataset, group *replicaGroup) error {
	design := d.net.design
	var rows ingest.Measured = set.Source(set.Columns())
	if design != nil || d.job.Shared != nil {
		spec := config.Spec(d.job.Options)
		unused := func(i int) bool {
			f, m := set.Fields[i], d.net.Model
			// A blend that goes on from --init has not loaded what its prior ignored.
			ignored := design == nil && f.Role == table.Plain && !m.Wants(f.Name) &&
				!ingest.HasName([]string{m.Label.Name, m.Layout.Weight}, f.Name)
			return ignored || !spec.Wants(f)
		}
		rows = named{set.Source(slices.DeleteFunc(set.Columns(), unused))}
	}
	use, err := d.planRows(ctx, set, group != nil)
	if err != nil {
		return err
	}
	// Rows can be numbered only once every rank knows how many of its own have weight.
	pool := spill.NewPool(d.env.Budget.Free() / 4)
	defer pool.Close()
	train, all := d.addRow, d.addToAll
	var readTrain, readAll *dataloader.Rows
	if d.env.Ranks.Size() > 1 && !d.staysInOrder || d.job.Origin != nil {
		readTrain, readAll = dataloader.New(pool), dataloader.New(pool)
		train, all = readTrain.Add, readAll.Add
	}
	source := ingest.WithProgress(d.env, run.Stage{Name: "making features"}, rows)
	pass, err := d.encode(ctx, source, func(b *nn.Batch, group int, rows []int) error {
		return use.route(b, group, rows, d.Held.Add, train, all)
	})
	if err == nil && readTrain != nil {
		err = d.distribute(ctx, readTrain, readAll, set, group)
	}
	if err != nil {
		return err
	}
	if design != nil && design.Set == set { // inferring the schema has reported on these rows
		d.Skipped = design.Skipped.Rows
		return nil
	}
	pass.Skipped.Merge(set.Skipped)
	err = pass.Finish(ctx)
	d.Skipped = pass.Skipped.Rows
	return err
}

// rowSink takes a row of a batch.
type rowSink func(b *nn.Batch, row int) error

// encode calls keep, in order, with the rows of each group that have weight, and their places in the group. The
// label is in the loss's own units.
func (d *Data) encode(ctx context.Context, source table.Source,
	keep func(b *nn.Batch, group int, rows []int) error) (*score.Pass, error) {
	m, network := d.net.Model, d.net.Network
	type encoded struct {
		nn.Batch
		group int
		rows  []int
	}
	batches := make([]encoded, d.env.Threads)
	pass := score.NewPass(d.env, m, d.job.Input.SkipBadRows)
	return pass, pass.Labelled(ctx, []table.Source{source}, func(worker int, r score.LabelledRow) {
		y := (r.Label - network.Center) / network.Spread
		if m.Loss.Kind.Binary() {
			y = 2*y - 1
		}
		if features, values := pass.Scorers[worker].Input(); r.Weight > 0 {
			b := &batches[worker]
			b.Add(features, values, float32(y), float32(r.Weight))
			b.group, b.rows = r.Batch, append(b.rows, r.Row)
		}
	}, func(worker int) error {
		b := &batches[worker]
		err := keep(&b.Batch, b.group, b.rows)
		b.Reset()
		b.rows = b.rows[:0]
		return err
	})
}

func eachRowOf(b *nn.Batch, visit rowSink) error {
	for row := range b.Rows() {
		if err := visit(b, row); err != nil {
			return err
		}
	}
	return nil
}

// eachRow visits sealed rows in order.
func eachRow(rows *dataloader.Rows, visit rowSink) error {
	var b nn.Batch
	var buffer []byte
	for run := range rows.Runs() {
		if err := rows.Read(&b, run, &buffer); err != nil {
			return err
		}
		if err := eachRowOf(&b, visit); err != nil {
			return err
		}
	}
	return nil
}

// addRow adds a training row.
func (d *Data) addRow(b *nn.Batch, row int) error {
	features, values := b.Row(row)
	for i, x := range values {
		if x > 1 || x < -1 {
			d.largest[features[i]] = max(d.largest[features[i]], x, -x)
		}
	}
	for i := 0; i < len(features) && d.counts != nil; i++ {
		d.counts[features[i]]++
	}
	d.Mass += float64(b.Weights[row]) * d.classWeight(b.Labels[row])
	return d.Train.Add(b, row)
}

// addToAll adds a row for the refit.
func (d *Data) addToAll(b *nn.Batch, row int) error {
	d.allMass += float64(b.Weights[row]) * d.classWeight(b.Labels[row])
	return d.all.Add(b, row)
}

// count adds up the rows of all ranks.
func (d *Data) count(ctx context.Context, ranks comm.Group) error {
	all, err := comm.AllGatherValue(ctx, ranks, RowCounts{d.Train.Count, d.Held.Count, d.Train.Cells, d.Mass})
	d.Total = RowCounts{}
	for _, theirs := range all {
		d.Total.Rows += theirs.Rows
		d.Total.Held += theirs.Held
		d.Total.Cells += theirs.Cells
		d.Total.Mass += theirs.Mass
	}
	return err
}

// AgreeOnData counts the rows of all ranks, and finds the scales of a new net.
func (t *Training) AgreeOnData(ctx context.Context, ranks comm.Group) error {
	d := t.Data
	if err := d.count(ctx, ranks); err != nil {
		return err
	}
	if d.Total.Rows == 0 {
		return t.Job.Input.ErrNoRows()
	}
	if d.counts != nil { // the nodes of a mesh keep theirs to themselves
		if err := t.Env.Ranks.AllReduce(ctx, d.counts); err != nil {
			return err
		}
	}
	largest := d.largest
	d.largest = nil
	if t.Net.prior != nil && !t.Net.Network.Linear { // a linear model's file has no scales
		return nil
	}
	return t.Net.findScales(ctx, ranks, largest)
}

// findScales brings the values of features that were not standardised within ±1. The numbers of an
// image share one scale. The other ranks are told no more than they need.
func (n *Net) findScales(ctx context.Context, ranks comm.Group, largest []float32) error {
	for _, term := range n.Model.Pipeline.Terms {
		if part := term.Parts[0]; len(term.Parts) == 1 && part.Op == feature.Linear && part.Spread != 0 {
			clear(largest[term.First:][:term.Keys.Len()])
		}
	}
	if n.Pixels {
		kernel.Fill(largest, slices.Max(largest))
	}
	if err := comm.AllReduceMax(ctx, ranks, largest); err != nil || slices.Max(largest) == 0 {
		return err
	}
	for j, size := range largest {
		largest[j] = 1 / max(size, 1)
	}
	n.Network.Scales = largest
	return nil
}

// target returns the class or the number, in the user's units, that a row's label stands for.
func (n *Net) target(label float32) float64 {
	if n.Model.Loss.Kind.Binary() {
		return float64(label+1) / 2
	}
	return float64(label)*n.Network.Spread + n.Network.Center
}

func (d *Data) classWeight(label float32) float64 {
	if len(d.net.Model.Training.ClassWeight) == 0 {
		return 1
	}
	return d.classWeights[int(d.net.target(label))]
}

// NextBatch fills b with the next training rows. Their weights come to about 1 in a full batch, and
// a short batch counts for less.
func (t *Training) NextBatch(rows *dataloader.Iterator, b *nn.Batch, size int) error {
	err := rows.Next(b, size)
	t.Net.Network.Scale(b)
	for row, weight := range b.Weights {
		b.Weights[row] = float32(float64(weight) * t.Data.classWeight(b.Labels[row]) * t.Settings.RowWeight)
	}
	return err
}

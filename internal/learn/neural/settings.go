package neural

import (
	"strconv"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
)

// Settings is the options of a net, with those that the user left open chosen.
type Settings struct {
	Optimizer      nn.Method
	Rate, Momentum float64
	Batch          int
	Epochs         int
	Patience       int     // 0 trains for all epochs, and keeps the last
	LongPatience   int     // holds instead, if it is more, while the net does not overfit
	MinGain        float64 // the share by which an epoch must lower the validation loss
	Seed           uint64
	// RowWeight is what a row of weight 1 weighs in a batch.
	RowWeight float64
}

// SetSettings completes them for a batch size, a default rate and the steps of an epoch. Small data
// has few of those, so it is given more epochs.
func (t *Training) SetSettings(batch int, defaultRate float64, steps int64) {
	const minEpochs, maxEpochs, validatedSteps, unvalidatedSteps = 20, 500, 20_000, 1000
	const minPatience, stalePatience, patientSteps = 3, 6, 300
	o, total := t.Job.Options, t.Data.Total
	if t.Net.Network.Machine != nil && config.OptimizerOf(o) == nn.Adagrad {
		defaultRate = t.Net.machineRate()
	}
	s := Settings{
		Optimizer: config.OptimizerOf(o), Rate: config.Rate.Or(o, defaultRate), Momentum: config.Momentum.Get(o),
		Batch: batch, Seed: config.Seed.Get(o), RowWeight: float64(total.Rows) / total.Mass / float64(batch),
	}
	patience, stale := minPatience, config.Sync.Get(o) == config.Downpour
	if stale { // its validation loss is noisier, and its steps gain less
		patience = stalePatience
	}
	if total.Held > 0 {
		s.Patience = config.Patience.Or(o, max(patience, int(patientSteps/steps)))
	}
	if t.Net.Network.Machine != nil { // its penalty makes it converge, by ever smaller gains
		s.MinGain = 2e-4
	}
	enough := int64(validatedSteps)
	if s.Patience == 0 {
		enough = unvalidatedSteps
	}
	s.Epochs = config.Epochs.Or(o, int(max(minEpochs, min(enough/steps, maxEpochs))))
	if stale {
		s.Epochs = config.Epochs.Or(o, s.Epochs*3/2)
	}
	t.Settings = s
}

// chooseSettings sets them for all-reduce or Downpour, and says what they are.
func (t *Training) chooseSettings() {
	const largeBatch, largeRows, longPatienceSteps = 256, 100_000, 1500
	// The first steps of Downpour's Adagrad are shortened. Those of an embedding's rare rows are not,
	// so a net with one has the lower rate.
	const downpourRate, downpourSparseRate = 0.08, 0.04
	o, rows := t.Job.Options, t.Data.Total.Rows
	batch := config.Batch.Get(o)
	if rows >= largeRows && !t.Net.Pixels {
		batch = config.Batch.Or(o, largeBatch)
	}
	batch = int(min(int64(batch), rows))
	rate := config.DefaultRates[config.OptimizerOf(o)]
	if config.Sync.Get(o) == config.Downpour {
		rate = downpourRate
		if embedded, _ := t.Net.Layers().Table(); embedded > 0 {
			rate = downpourSparseRate
		}
	}
	steps := (rows + int64(batch) - 1) / int64(batch)
	t.SetSettings(batch, rate, steps)
	if t.Settings.Patience > 0 && !config.Patience.Given(o) && t.Net.Network.Machine == nil {
		t.Settings.LongPatience = int(longPatienceSteps / steps)
	}

	s := t.Settings
	if t.Job.Shared != nil { // a blend takes none of these flags
		return
	}
	t.Env.Notef("%s (--optimizer) at rate %g (--rate), in batches of %d (--batch), for up to %s (--epochs)",
		s.Optimizer, s.Rate, s.Batch, plural.Count(s.Epochs, "epoch"))
	patience := strconv.Itoa(s.Patience)
	if s.LongPatience > s.Patience {
		patience += " to " + strconv.Itoa(s.LongPatience)
	}
	switch {
	case s.Patience == 0:
	case t.Data.HasValidation:
		t.Env.Notef("the best epoch is kept, and training stops after %s without gain (--patience)", patience)
	default:
		t.Env.Notef("%s are held out (--validate) to keep the best epoch, and to stop after %s without gain (--patience)",
			plural.Count(t.Data.Total.Held, "row"), patience)
	}
}

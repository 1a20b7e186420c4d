package neural

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
)

// History is how training has gone.
type History struct {
	StartLoss float64 // of the first parameters
	Epochs    []learn.Epoch
	Best      int // the epoch with the least validation loss

	spent time.Duration // on the epochs since the last restart
}

// AddEpoch applies the rule of early stopping to one more epoch. It reports whether that was the best
// so far, or else whether another third of the patience has gone without gain, which lowers the rate.
func (t *Training) AddEpoch(e learn.Epoch) (best, lowerRate bool) {
	h := &t.History
	h.Epochs = append(h.Epochs, e)
	if h.Best == 0 || t.Improves(e.ValidationLoss, h.Epochs[h.Best-1].ValidationLoss) {
		h.Best = e.Epoch
		return true, false
	}
	return false, (e.Epoch-h.Best)%((t.patience()+2)/3) == 0 && !t.stoppedEarly()
}

// Improves reports whether an epoch with some validation loss replaces the one that is kept.
func (t *Training) Improves(loss, kept *float64) bool {
	return t.Settings.Patience == 0 || loss == nil || kept == nil || *loss < *kept*(1-t.Settings.MinGain)
}

// stoppedEarly reports whether validation has gone without gain for as long as the patience lasts.
func (t *Training) stoppedEarly() bool {
	return t.Settings.Patience > 0 && len(t.History.Epochs)-t.History.Best >= t.patience()
}

// patience returns that after the best epoch. A net which did better there on the held-out rows than in training does
// not overfit yet, so a few short epochs without gain are more likely noise.
func (t *Training) patience() int {
	if h := &t.History; h.Best > 0 {
		if best := h.Epochs[h.Best-1]; best.ValidationLoss != nil && *best.ValidationLoss < best.Loss {
			return max(t.Settings.Patience, t.Settings.LongPatience)
		}
	}
	return t.Settings.Patience
}

// Done reports whether the epochs or the patience have run out.
func (t *Training) Done() bool { return len(t.History.Epochs) >= t.Settings.Epochs || t.stoppedEarly() }

// NoteEpoch tells of the latest epoch, and of the rate if that has fallen. Of many short epochs only some are told.
func (t *Training) NoteEpoch(line string, lowered bool, rate float64) {
	if lowered {
		line += fmt.Sprintf("; the rate is now %.3g", rate)
	}
	if len(t.History.Epochs)%max(1+t.Settings.Patience/4, t.Settings.Epochs/100) == 0 || t.Done() {
		t.Env.Note(line)
	}
}

// MeasureStart finds the loss of the first parameters on a sample of some rows.
func (t *Training) MeasureStart(ctx context.Context, rows *dataloader.Rows) error {
	const sampledRuns = 64
	e, err := t.Evaluate(ctx, t.Parameters, rows, 1+rows.Runs()/sampledRuns)
	t.History.StartLoss = e.MeanLoss() * t.Net.LossUnit()
	return err
}

// LearntNothing reports whether a net validates no better than a constant, or is new and has a final
// loss that is hardly better than its first. validation may be nil.
func (t *Training) LearntNothing(loss float64, validation *metric.Report) bool {
	const hardlyBetter = 0.995
	if validation != nil && validation.NoBetterThanConstant() {
		return true
	}
	return t.Net.prior == nil && loss > hardlyBetter*t.History.StartLoss
}

// ErrDiverged says that the parameters are ruined.
var ErrDiverged = errors.New("training diverged")

// CheckLoss returns ErrDiverged for a sum of losses, in the net's units and over so much weight, that
// is far above the first. A loss can be finite and still be a sign of ruined parameters.
func (t *Training) CheckLoss(sum, mass float64) error {
	if limit := 1000 * max(1, t.History.StartLoss/t.Net.LossUnit()); !(sum <= limit*mass) {
		return ErrDiverged
	}
	return nil
}

// checkAllParameters is CheckParameters for those of all ranks.
func (t *Training) checkAllParameters(ctx context.Context) error {
	ruined, err := t.Env.Count(ctx, t.CheckParameters() != nil)
	if err == nil && ruined > 0 {
		return ErrDiverged
	}
	return err
}

// CheckParameters returns ErrDiverged unless they are finite.
func (t *Training) CheckParameters() error {
	if !(kernel.MaxAbs(t.Parameters) <= math.MaxFloat32) {
		return ErrDiverged
	}
	return nil
}

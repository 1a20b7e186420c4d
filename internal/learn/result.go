package learn

import (
	"context"
	"fmt"
	"time"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Result is the outcome of training.
type Result struct {
	Model      *model.Model
	Rows       int64
	Skipped    int64
	Features   int
	Cells      float64 // occurrences of features in one pass
	Crosses    []string
	Validation *metric.Report  // nil when no rows were held out or given
	Holdout    *holdout.Choice // nil when no rows were held out
	Unseen     *Unseen         // nil unless the gain rests on known entities
	Leak       string          // a column that all but gives away the label
	Members    []Ranked        // the best first
	Epochs     []Epoch         // of a net
	Parts      []Part          // under --model auto
	Online     *OnlineResult
	Changes    *Changes         // nil without --init, or if its model has no profile
	Held       []featurize.Held // by split; needed only of a part of a blend
	Sync       *SyncResult
	Mesh       *MeshResult
	Record     *Record // with Job.Record
	Solving    time.Duration
	Passes     int // iterations of all fits together
	// Gather is set if the model's parameters are spread over the ranks, under Job.Streams. All of them call it,
	// and rank 0 is given a model that can be written meanwhile.
	Gather func(ctx context.Context, use func(*model.Model) error) error
}

// Save writes the model's file from rank 0. Every rank calls it.
func (r *Result) Save(ctx context.Context, rt run.Runtime, path string) error {
	write := func(m *model.Model) error { return rt.Files.Write(ctx, path, m.Write) }
	switch {
	case r.Gather != nil:
		return r.Gather(ctx, write)
	case rt.Ranks.Rank() > 0:
		return nil
	}
	return write(r.Model)
}

// Part is a kind of model that --model auto tried, and its weight in the blend.
type Part struct {
	Name       string         `json:"name"`
	Weight     float64        `json:"weight"`
	Validation *metric.Report `json:"validation,omitempty"`
}

// OnlineResult is what the online solver adds to a result. Its Validation is the latest rows' progressive one.
type OnlineResult struct {
	// Loss is the mean loss of this run's rows, each scored before it was learned.
	Loss      float64 `json:"progressive_loss"`
	TotalRows int64   `json:"total_rows"` // with those of the models before
	Evicted   int64   `json:"evicted_features"`
}

// InterruptedError is the failure of a learner that was interrupted, and has a model of the rows so far.
type InterruptedError struct {
	Result *Result
	Cause  error
}

func (e *InterruptedError) Error() string { return e.Cause.Error() }

func (e *InterruptedError) Unwrap() error { return e.Cause }

// Ranked is a line of the leaderboard.
type Ranked struct {
	Name       string         `json:"name"`
	Loss       loss.Kind      `json:"loss"`
	L1         float64        `json:"l1"`
	L2         float64        `json:"l2"`
	Crosses    []string       `json:"crosses,omitempty"`
	Nonzero    int            `json:"nonzero_weights"`
	Objective  float64        `json:"objective"`
	Iterations int            `json:"iterations"`
	Converged  bool           `json:"converged"`
	Validation *metric.Report `json:"validation"`
	Best       bool           `json:"best"`
	Error      string         `json:"error,omitempty"`
	Path       string         `json:"model,omitempty"` // set by whoever saves Model
	Model      *model.Model   `json:"-"`               // of the best, or of all with --keep-models
}

// Epoch is one pass of a net over its rows. Losses are means per row, with class weights.
type Epoch struct {
	Epoch          int      `json:"epoch"`
	Rate           float64  `json:"rate"`
	Loss           float64  `json:"loss"` // of the training rows, as each was met
	ValidationLoss *float64 `json:"validation_loss,omitempty"`
	Accuracy       *float64 `json:"validation_accuracy,omitempty"`
	Seconds        float64  `json:"seconds"` // without validation
}

func (e Epoch) String() string {
	line := fmt.Sprintf("epoch %d: loss %.4g", e.Epoch, e.Loss)
	if e.ValidationLoss != nil {
		line += fmt.Sprintf(", validation loss %.4g", *e.ValidationLoss)
	}
	if e.Accuracy != nil {
		line += fmt.Sprintf(" and accuracy %.4f", *e.Accuracy)
	}
	return line
}

// Record is what a report needs of a training run beyond its result. Keeping it changes nothing else.
type Record struct {
	run.Messages
	Objectives []Objective // of the saved linear fit
	Workers    []Worker    // by rank; a learner gives only its own
	Sample     nn.Batch    // some of a net's training rows, before Network.Scale
	TreeRows   []tree.Row  // some of the training rows of trees
	Rounds     []float64   // the validation loss of trees after each round, as a share of that before any
}

// Objective is a linear fit's objective after so many iterations, in the user's units.
type Objective struct {
	Iteration int
	Value     float64
}

// Worker is one rank's part of the training.
type Worker struct {
	Host    string
	Threads int
	Rows    int64
	Passes  int
	// Solving is the time of the passes. Waiting is the part of it spent on all-reduce, which is
	// measured only for linear models.
	Solving, Waiting time.Duration
}

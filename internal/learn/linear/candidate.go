package linear

import (
	"fmt"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// candidate is a model that might be the one saved.
type candidate struct {
	name    string
	kind    loss.Kind
	target  *featurize.Target
	columns []bool // of the pipeline, those whose own terms it uses
	crosses []*feature.Term
	l1, l2  float64 // in the user's units
	listed  bool    // one of several penalties under its name
	auto    bool    // the penalty is still to be chosen

	from     *candidate        // whose fits it starts from
	fits     []*solver.Problem // by split
	nonzero  int               // weights of the first fit
	report   *metric.Report
	score    float64 // validation loss
	finished bool    // its one fit is on every row, to the full tolerance
	err      error
}

// vary returns an unfitted candidate that starts from c's fits.
func (c *candidate) vary(l1, l2 float64, crosses ...*feature.Term) *candidate {
	return &candidate{
		name: c.name, listed: c.listed, kind: c.kind, target: c.target, columns: c.columns,
		crosses: slices.Concat(c.crosses, crosses), l1: l1, l2: l2, from: c,
	}
}

func (c *candidate) uses(t *feature.Term) bool {
	if len(t.Parts) > 1 {
		return slices.Contains(c.crosses, t)
	}
	return c.columns[t.Parts[0].Column]
}

func (c *candidate) penalty() string {
	switch {
	case c.l2 == 0:
		return fmt.Sprintf("l1=%g", c.l1)
	case c.l1 == 0:
		return fmt.Sprintf("l2=%g", c.l2)
	}
	return fmt.Sprintf("l1=%g l2=%g", c.l1, c.l2)
}

func (c *candidate) title() string {
	if c.name != "" && !c.listed {
		return c.name
	}
	return strings.TrimSpace(c.name + " " + c.penalty())
}

func (c *candidate) inUserUnits(objective float64) float64 {
	return objective * c.target.Spread * c.target.Spread
}

func (c *candidate) ranked(d *featurize.Design) learn.Ranked {
	line := learn.Ranked{Name: c.title(), Loss: c.kind.Flag(), L1: c.l1, L2: c.l2, Validation: c.report}
	for _, cross := range c.crosses {
		line.Crosses = append(line.Crosses, d.Pipeline.Title(cross))
	}
	if c.err != nil {
		line.Error = c.err.Error()
		return line
	}
	fit := c.fits[0]
	line.Nonzero, line.Iterations, line.Converged = c.nonzero, fit.Iterations, fit.Outcome == solver.Converged
	line.Objective = c.inUserUnits(fit.Objective)
	return line
}

// release lets go of the weights of a candidate that nothing will start from.
func (c *candidate) release(pager *spill.Pager) {
	for _, fit := range c.fits {
		spill.Free(pager, fit.Weights)
		fit.Weights = nil
	}
}

// countNonzero leaves out the intercepts.
func countNonzero(fit *solver.Problem) (n int) {
	for output := range slices.Chunk(fit.Weights, len(fit.Weights)/fit.Loss.Outputs) {
		for _, w := range output[1:] {
			if w != 0 {
				n++
			}
		}
	}
	return n
}

// model makes the model of a candidate in some state.
func (t *training) model(c *candidate, state *solver.State) *model.Model {
	d, o := t.design, t.options
	fitted := d.Extract(c.target, state.Weights, c.uses)
	if c.kind.Residual() {
		fitted.ExtendLines(c.target, state.Objective/c.target.NullLoss)
	}
	return &model.Model{
		Label: d.Label, Loss: c.target.UserLoss(), Threshold: t.job.Threshold(d.Label),
		Layout: learn.Layout(d, c.columns), Pipeline: fitted.Pipeline, Importance: fitted.Importance,
		Predictor: &model.Linear{Intercepts: fitted.Intercepts, Weights: fitted.Weights},
		Training: t.job.WithRecency(model.Training{
			Rows: d.Live, Style: t.style, MinCount: float64(config.MinCount.Get(o)), ClassWeight: config.ClassWeight.Get(o),
			Cost: t.job.Cost(d.Label), Solver: string(config.Solver.Get(o)), L1: c.l1, L2: c.l2, NoIntercept: config.NoIntercept.Get(o),
			Iterations: state.Iterations, Objective: c.inUserUnits(state.Objective), Converged: state.Outcome == solver.Converged,
		}),
	}
}

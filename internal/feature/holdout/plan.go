// Package holdout chooses the rows that a model is validated on, so that they are to the training rows what
// the rows that it meets in use will be: later ones if the data is in time order, and never copies.
package holdout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// Method is how rows are held out, as --holdout names it.
type Method string

// The methods.
const (
	Random Method = "random"
	Last   Method = "last"
)

// Options is what the user and the learner ask for.
type Options struct {
	Method      Method         // empty lets the data decide
	Time, Group *survey.Column // nil if not given
	Seed        uint64
	// Folds makes the hold-out one row in so many.
	Folds int
	// Repeat allows several splits where one would hold out too few rows.
	Repeat bool
	// Reserve claims memory for the named purpose.
	Reserve func(bytes int64, purpose string, remedies ...string) error
}

// Plan is the splits to validate on, and why.
type Plan struct {
	Splits []Split
	Choice
	// Entity is the column whose values a model may most gain by recognising, in held-out rows too, or nil.
	Entity *survey.Profile

	table   *survey.Table
	options Options
	reason  string // for the method, if it was guessed
	order   *order // nil if rows are held out at random
	units   *units
	onlyNew bool // rows that an earlier model has learned from were kept from the hold-out
}

// Choice is how rows are held out.
type Choice struct {
	Method Method `json:"method"`
	Splits int    `json:"splits"`
	Time   string `json:"time,omitempty"`   // the column that says which rows are the last, if the file's order does not
	Group  string `json:"group,omitempty"`  // rows that agree in this column stay on one side
	Copies bool   `json:"copies,omitempty"` // some rows are copies, and stay on one side
	Seen   bool   `json:"-"`                // an earlier model has learned from the held-out rows
}

// Choose makes the plan for a table with some columns.
func Choose(ctx context.Context, t *survey.Table, columns []*survey.Column, o Options) (*Plan, error) {
	p := &Plan{table: t, options: o, Choice: Choice{Method: cmp.Or(o.Method, Random)}}
	profiles, err := t.Profiles(ctx, surveyed(columns))
	if err != nil {
		return nil, err
	}
	order, err := p.chooseOrder(ctx, profiles)
	if err != nil {
		return nil, err
	}
	units, err := p.chooseUnits(ctx, columns, profiles, order == nil && o.Method == "")
	if err != nil {
		return nil, err
	}
	p.order, p.units = order, units
	if order != nil {
		p.Method = Last
		p.Splits, err = p.splitLast(ctx, order, units)
	} else {
		p.Splits, err = p.splitAtRandom(ctx, units)
	}
	p.Choice.Splits = len(p.Splits)
	return p, err
}

// chooseUnits decides which rows stay together: those of a group, or else copies.
func (p *Plan) chooseUnits(ctx context.Context, columns []*survey.Column, profiles []*survey.Profile,
	mayGuess bool) (*units, error) {
	if group := p.options.Group; group != nil {
		p.Group = group.Name
		return unitsOfGroup(ctx, p.table, group, false)
	}
	copies, distinct, err := unitsOfCopies(ctx, p.table, columns, profiles)
	if err != nil {
		return nil, err
	}
	// Where there are copies, any fine column seems to be a group.
	const asMany = 0.8
	isCopy := func(p *survey.Profile) bool { return copies.shared && p.Distinct >= asMany*distinct }
	profiles = slices.DeleteFunc(slices.Clone(profiles), isCopy)
	if group := hiddenGroup(profiles, len(columns)); group != nil && mayGuess {
		p.Group = group.Name
		return unitsOfGroup(ctx, p.table, group, true)
	}
	p.Copies, p.Entity = copies.shared, strongestEntity(profiles)
	return copies, nil
}

// surveyed returns the columns that are profiled: of a very wide table, the first, and any times.
func surveyed(columns []*survey.Column) []*survey.Column {
	const first = 256
	some := slices.Clone(columns[:min(first, len(columns))])
	for _, c := range columns[len(some):] {
		if c.Kind == feature.Date {
			some = append(some, c)
		}
	}
	return some
}

// FewRows is the number of rows under which one split would hold out too few.
const FewRows = 5000

// repeats reports whether one split would hold out too few rows, or too few of one of two classes.
func (p *Plan) repeats() bool {
	const fewOfClass = 100
	t := p.table
	return p.options.Repeat && (t.Rows < FewRows || len(t.ClassRows) == 2 && slices.Min(t.ClassRows) < fewOfClass)
}

// Held says which rows are held out, such as "the last 20% of the rows".
func (p *Plan) Held() string {
	share := strconv.FormatFloat(100/float64(p.options.Folds), 'g', 2, 64) + "%"
	switch {
	case p.Method == Last && len(p.Splits) > 1:
		return fmt.Sprintf("each of the last %d tenths of the rows in turn", len(p.Splits))
	case p.Method == Last:
		return "the last " + share + " of the rows"
	case len(p.Splits) > 1:
		return fmt.Sprintf("each of %d folds in turn", len(p.Splits))
	}
	return share + " of the rows"
}

// Notes says what was guessed.
func (p *Plan) Notes() (notes []string) {
	if p.reason != "" {
		notes = append(notes, p.reason)
	}
	if p.Group != "" && p.options.Group == nil {
		notes = append(notes, fmt.Sprintf("rows with the same %s seem to be of one entity, so they stay on one side "+
			"of the hold-out (--group, --holdout)", table.Quote(p.Group)))
	}
	if p.onlyNew {
		notes = append(notes, "the earlier model has learned from some of these rows, so none of those is held out")
	}
	if p.Copies {
		notes = append(notes, "some rows are copies of others, and stay with them on one side of the hold-out")
	}
	return notes
}

package score

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/table"
)

// maxGroups bounds the memory of eval --by, at about 40 KB a value.
const maxGroups = 1000

// Group is the metrics of the rows that have one value in a column.
type Group struct {
	Value string `json:"value"`
	metric.Report
}

// groups gathers rows by a column's value. Its add may be called at once.
type groups struct {
	column namedColumn
	spec   metric.Spec
	loss   loss.Loss

	mu      sync.Mutex
	byValue map[string]*metric.Accumulator
}

// add overwrites the scores.
func (g *groups) add(value []byte, r LabelledRow) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	metrics := g.byValue[string(value)]
	if metrics == nil {
		if len(g.byValue) == maxGroups {
			return errTooManyValues(g.column.name)
		}
		metrics = metric.New(g.spec)
		g.byValue[string(value)] = metrics
	}
	r.record(metrics, g.loss)
	return nil
}

// report returns the metrics of all rows, and those of each value.
func (g *groups) report() (metric.Report, []Group) {
	all := metric.New(g.spec)
	var each []Group
	for value, metrics := range g.byValue {
		all.Merge(metrics)
		each = append(each, Group{value, metrics.Report().Summary()})
		delete(g.byValue, value)
	}
	slices.SortFunc(each, func(a, b Group) int { return compareValues(a.Value, b.Value) })
	return all.Report(), each
}

// compareValues puts numbers in their order, and then the others.
func compareValues(a, b string) int {
	number := func(value string) float64 {
		if x, ok := table.ParseNumber([]byte(value)); ok {
			return x
		}
		return math.Inf(1)
	}
	return cmp.Or(cmp.Compare(number(a), number(b)), cmp.Compare(a, b))
}

func errTooManyValues(column string) error {
	return usage.Errorf("--by takes a column with up to %d values, and %s has more", maxGroups, table.Quote(column))
}

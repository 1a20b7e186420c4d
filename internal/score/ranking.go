package score

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
)

// queryColumn is LIBSVM's, which is the group unless another is named.
const queryColumn = "qid"

// grades returns the relevance of each class, or nil for a model that predicts a number. More than two classes
// must be numbers.
func grades(m *model.Model) ([]float64, error) {
	if m.Task() == task.Binary {
		return []float64{0, 1}, nil
	}
	if m.Label.Several {
		return nil, usage.Errorf("--group ranks rows by two classes or by numbers, not by several labels a row")
	}
	var all []float64
	for _, class := range m.Label.Classes {
		grade, ok := table.ParseNumber([]byte(class))
		if !ok {
			return nil, usage.Errorf("--group ranks rows by two classes or by numbers, and the class %s is no number",
				table.Quote(class))
		}
		all = append(all, grade)
	}
	return all, nil
}

// merit returns what a row is ranked by: its number, its probability, or its expected grade.
func merit(p model.Prediction, grades []float64) float64 {
	if p.Probabilities == nil {
		return p.Value
	}
	sum := 0.0
	for class, probability := range p.Probabilities {
		sum += probability * grades[class]
	}
	return sum
}

// namedColumn is one that a flag names.
type namedColumn struct {
	name, flag string
	found      atomic.Bool
}

// in returns the column's cells in a batch. Only rows that have keys of their own may lack it.
func (c *namedColumn) in(b *table.Batch, s *model.Scorer) (*cells, error) {
	values := cellsOf(b, s, c.name, table.Plain)
	if values.column != nil {
		c.found.Store(true)
	} else if c.name != "" && b.Naming != table.ByKey {
		return nil, usage.Errorf("%s has no column %s for %s", b.Origin.Path, table.Quote(c.name), c.flag)
	}
	return values, nil
}

// check is for after a pass.
func (c *namedColumn) check(p *Pass) error {
	if c.name != "" && p.Rows > 0 && !c.found.Load() {
		return usage.Errorf("no row has the column %s for %s", table.Quote(c.name), c.flag)
	}
	return nil
}

// grouped is the groups of one batch's rows, which wait to be taken in the order of the data.
type grouped struct {
	keys   dict.List
	merits []float64
}

func (g *grouped) add(key []byte, merit float64) {
	g.keys.Append(key)
	g.merits = append(g.merits, merit)
}

// ranker gathers the rows of each group, wherever they are in the data.
type ranker struct {
	column  namedColumn
	model   *model.Model
	grades  []float64
	unfit   error // why the model cannot rank
	batches []rankedBatch

	keys    dict.Index
	groups  [][]metric.Candidate
	lacking int64 // rows without a group
}

type rankedBatch struct {
	grouped
	relevances, scores []float64
}

func newRanker(p *Pass, column string) (*ranker, error) {
	r := &ranker{column: namedColumn{name: column, flag: "--group"}, model: p.model}
	r.batches = make([]rankedBatch, len(p.Scorers))
	r.grades, r.unfit = grades(p.model)
	if column == "" {
		return r, nil
	}
	return r, r.unfit
}

// groupsIn returns the cells that say which group each row of a batch is in.
func (r *ranker) groupsIn(b *table.Batch, s *model.Scorer) (*cells, error) {
	isQuery := func(c table.Column) bool { return c.Name == queryColumn && c.Role == table.Tag }
	if i := slices.IndexFunc(b.Columns, isQuery); i >= 0 && r.column.name == "" && r.unfit == nil {
		return &cells{batch: b, column: &b.Columns[i]}, nil
	}
	return r.column.in(b, s)
}

// add takes a row on one of the goroutines.
func (r *ranker) add(worker int, key []byte, scores []float64, y float64) {
	b := &r.batches[worker]
	if r.grades != nil {
		y = r.grades[int(y)]
	}
	b.scores = append(b.scores[:0], scores...)
	b.add(key, merit(r.model.Predict(b.scores, r.model.Threshold), r.grades))
	b.relevances = append(b.relevances, y)
}

// flush files a goroutine's rows under their groups.
func (r *ranker) flush(worker int) error {
	b := &r.batches[worker]
	for row, merit := range b.merits {
		key := b.keys.At(row)
		if len(key) == 0 {
			r.lacking++
			continue
		}
		group := int(r.keys.Add(key))
		if group == len(r.groups) {
			r.groups = append(r.groups, nil)
		}
		r.groups[group] = append(r.groups[group], metric.Candidate{Score: merit, Relevance: b.relevances[row]})
	}
	*b = rankedBatch{grouped: grouped{merits: b.merits[:0]}, relevances: b.relevances[:0]}
	return nil
}

func (r *ranker) report(p *Pass) metric.Ranking {
	ranking := metric.Rank(r.groups)
	if r.lacking > 0 && (len(r.groups) > 0 || r.column.name != "") {
		p.env.Warnf("ranking leaves out %s with an empty %s",
			plural.Count(r.lacking, "row"), table.Quote(cmp.Or(r.column.name, queryColumn)))
	}
	if ranking.RelevantGroups < ranking.Groups {
		p.env.Notef("NDCG, the hit rate and MRR leave out %d of %s, for want of a relevant row",
			ranking.Groups-ranking.RelevantGroups, plural.Count(ranking.Groups, "group"))
	}
	return ranking
}

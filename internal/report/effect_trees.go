package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// addTreeEffects adds partial dependence, as addNetEffects does.
func (p *Page) addTreeEffects(m *model.Model, trees *model.Trees, title string, sample []tree.Row) {
	const lacking = "Trees have no weight for a value, since what a value does depends on the rest of the row"
	if len(sample) == 0 {
		p.add(title, lacking+". The report of train shows how predictions change with each column.")
		return
	}
	var terms []int
	for i, t := range m.Pipeline.Terms {
		if len(t.Parts) == 1 && t.Keys.Len() > 1 && m.Importance[i] > 0 {
			terms = append(terms, i)
		}
	}
	slices.SortStableFunc(terms, func(a, b int) int { return cmp.Compare(m.Importance[b], m.Importance[a]) })
	terms, more := firstOf(terms, maxEffects, "by importance")
	var cards []card
	for _, term := range terms {
		cards = append(cards, treeProbe{&probe{model: m}, trees, sample, term}.card())
	}
	p.add(title, fmt.Sprintf("%s. Each chart is the mean prediction for %s of the training data, with one column set to the "+
		"same value in all of them, and its crosses left as they are. That may make rows unlike any real one.%s",
		lacking, count(len(sample), "random row"), more), cards...)
}

// treeProbe scores sample rows with the key of one term changed.
type treeProbe struct {
	*probe
	trees *model.Trees
	rows  []tree.Row
	term  int
}

func (p treeProbe) card() card {
	const mostPoints = 32
	t := p.model.Pipeline.Terms[p.term]
	part, keys := t.Parts[0], t.Keys.Len()
	column := p.model.Pipeline.Columns[part.Column]
	if part.Op == feature.Bins && column.Kind == feature.Numeric && len(part.Edges) == keys-1 && keys > 3 {
		bins := spaced(keys-1, mostPoints)
		var numbers []float64
		for i := range bins {
			numbers = append(numbers, part.Edges[bins[i]])
			bins[i]++ // which starts at that edge
		}
		return p.numberCard(column.Name, numbers, p.means(bins, numbers))
	}
	shown := spaced(min(keys, maxBars), maxBars) // the most frequent come first
	switch part.Op {
	case feature.Bins, feature.Hour, feature.YearDay:
		shown = spaced(keys, 24)
	case feature.Month:
		shown = spaced(keys, keys)[1:] // they count from 1
	}
	means := p.means(shown, make([]float64, len(shown)))
	k := widest(means)[0]
	result := card{Title: column.Name, Caption: "The " + p.meaning(k) + "."}
	if part.Op.OfDate() {
		result.Title += "." + string(part.Op)
	}
	for i, key := range shown {
		name := strings.TrimPrefix(featureName(p.model.Pipeline, t, key), result.Title+"=")
		if part.Op == feature.Bins {
			name = strings.TrimPrefix(name, column.Name+" ")
		}
		result.Bars = append(result.Bars, bar{Name: name, Value: means[k][i].Y})
	}
	if keys > len(shown)+1 {
		result.Caption += fmt.Sprintf(" These are %d of %s values.", len(shown), whole(keys))
	}
	return result
}

// spaced returns at most so many numbers from 0 to n − 1, evenly spread.
func spaced(n, most int) []int {
	some := make([]int, min(n, most))
	for i := range some {
		some[i] = i * (n - 1) / max(len(some)-1, 1)
	}
	return some
}

// means returns the mean predictions by output and then key. Of two classes it has only the positive one.
func (p treeProbe) means(keys []int, xs []float64) [][]point {
	l := p.model.Loss
	means, scores := make([][]point, l.Outputs), make([]float64, l.Outputs)
	for i, key := range keys {
		for k := range means {
			means[k] = append(means[k], point{X: xs[i]})
		}
		for _, row := range p.rows {
			row = slices.Clone(row)
			for input, in := range p.trees.Inputs {
				if in.Term == p.term {
					row.Set(input, in.Bins[1+key])
				}
			}
			scores = p.trees.Scores(scores[:0], row)
			l.Predict(scores)
			for k, prediction := range scores {
				means[k][i].Y += prediction / float64(len(p.rows))
			}
		}
	}
	if len(means) == 2 {
		return means[1:]
	}
	return means
}

// roundsCard shows how the validation loss of trees fell.
func (t Training) roundsCard() card {
	var points []point
	for _, round := range spaced(len(t.Record.Rounds), 400) {
		points = append(points, point{X: float64(round), Y: t.Record.Rounds[round]})
	}
	p := &plot{X: axis{Title: "round", Whole: true}, Y: axis{Title: "validation loss", MayLog: true}}
	p.add("", line, 0, points...)
	return card{Title: "Loss curve", Plot: p, Caption: "As a share of the loss before any tree, in the trial that chose the rounds."}
}

// partsCard lists what --model auto tried.
func (t Training) partsCard() card {
	if len(t.Parts) == 0 {
		return card{}
	}
	g := newGrid("<Model", "Weight", "Validation loss")
	for _, part := range t.Parts {
		loss := cell{Text: none}
		if part.Validation != nil && part.Validation.Loss() != nil {
			loss = figure(*part.Validation.Loss())
		}
		g.add(part.Weight > 0, words(part.Name), figure(part.Weight), loss)
	}
	return card{Title: "Parts", Table: g, Caption: "The model's score is the weighted sum of those of the marked parts."}
}

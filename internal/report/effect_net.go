package report

import (
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// addNetEffects adds partial dependence: the mean prediction for sample rows in all of which one
// column is given the same value.
func (p *Page) addNetEffects(m *model.Model, network *model.Network, title string, columns []model.Importance, sample *nn.Batch) {
	const lacking = "A net has no weight for a value, since what a value does depends on the rest of the row"
	if sample == nil || sample.Rows() == 0 {
		p.add(title, lacking+". The report of train --model "+network.ModelName()+" shows how predictions change with each number and category.")
		return
	}
	if network.Parameters == nil {
		p.add(title, lacking+". Charts need all its parameters, which did not fit in one worker's memory.")
		return
	}
	probe, cards := newProbe(m, network, sample), []card(nil)
	for _, c := range columns {
		if len(cards) >= maxEffects || network.Image != nil {
			break
		}
		cards = append(cards, probe.effects(c)...)
	}
	const skipped = "Texts, images, dates, lists, sparse features and crossed columns have no chart."
	if cards == nil {
		p.add(title, lacking+". "+skipped)
		return
	}
	p.add(title, fmt.Sprintf("%s. Each chart is the mean prediction for %s of the training data, with one column set to the same value in all of them. "+
		"That may make rows unlike any real one. %s", lacking, count(sample.Rows(), "random row"), skipped), cards...)
}

// probe scores sample rows with one column changed.
type probe struct {
	model   *model.Model
	network *model.Network
	sample  *nn.Batch
	encoder *model.Scorer
	pass    *nn.Pass
}

func newProbe(m *model.Model, network *model.Network, sample *nn.Batch) *probe {
	net := network.Net
	return &probe{m, network, sample, m.WithParameters(nil).NewScorer(), net.NewPass(1, 0, len(net.Layers), false)}
}

// mean returns the mean prediction: a number, the probability of the positive class, or those of
// more than two classes. terms are the column's.
func (p *probe) mean(column string, terms []*feature.Term, value any) ([]float64, error) {
	if _, err := p.encoder.Values(map[string]any{column: value}); err != nil {
		return nil, err
	}
	given, givenValues := p.encoder.Input()
	network, last := p.network, terms[len(terms)-1]
	means := make([]float64, p.model.Loss.Outputs)
	var b nn.Batch
	var scores []float64
	for row := range p.sample.Rows() {
		features, values := p.sample.Row(row)
		from, _ := slices.BinarySearch(features, uint32(terms[0].First))
		to, _ := slices.BinarySearch(features, uint32(last.First+last.Keys.Len()))
		b.Reset()
		b.Add(slices.Concat(features[:from], given, features[to:]), slices.Concat(values[:from], givenValues, values[to:]), 0, 0)
		network.Scale(&b)
		p.pass.Begin(&b, 0, 1, 0)
		p.pass.Forward(network.Parameters)
		scores = network.Scores(scores[:0], p.pass.Values(p.pass.To))
		p.model.Loss.Predict(scores)
		for k, prediction := range scores {
			means[k] += prediction / float64(p.sample.Rows())
		}
	}
	if len(means) == 2 {
		return means[1:], nil
	}
	return means, nil
}

// effects returns nothing for a column that cannot be set alone, or has no two values to set it to.
func (p *probe) effects(c model.Importance) (cards []card) {
	recipe := p.model.Pipeline
	if c.Kind != feature.Numeric && c.Kind != feature.Categorical {
		return nil
	}
	terms := termsOf(recipe, c)
	if len(terms) == 0 || recipe.Many(terms[0]) || crossed(recipe, terms[0].Parts[0].Column) {
		return nil
	}
	if c.Kind == feature.Categorical {
		return p.categoryCards(c.Name, c.Name, terms, terms[0], 2)
	}
	numbers := probedNumbers(terms)
	if means := meansAt(p, c.Name, terms, numbers); len(numbers) > 1 && means != nil {
		cards = append(cards, p.numberCard(c.Name, numbers, means))
	}
	if words := wordsAmongNumbers(recipe, c); words != nil {
		cards = append(cards, p.categoryCards(wordsTitle(c), c.Name, terms, words, 1)...)
	}
	return cards
}

// meansAt returns the mean predictions by output and then value, or nil if a value cannot be scored.
func meansAt[T float64 | string](p *probe, column string, terms []*feature.Term, values []T) (means [][]point) {
	for _, value := range values {
		x, _ := any(value).(float64)
		mean, err := p.mean(column, terms, value)
		if err != nil {
			return nil
		}
		if means == nil {
			means = make([][]point, len(mean))
		}
		for k, y := range mean {
			means[k] = append(means[k], point{X: x, Y: y})
		}
	}
	return means
}

// categoryCards returns a card for the keys of one of a column's terms, or none if it has under least.
func (p *probe) categoryCards(title, column string, terms []*feature.Term, t *feature.Term, least int) []card {
	var values []string
	for i := range min(t.Keys.Len(), maxBars) { // the most frequent come first
		values = append(values, string(t.Keys.At(i)))
	}
	means := meansAt(p, column, terms, values)
	if len(values) < least || means == nil {
		return nil
	}
	k := widest(means)[0]
	result := card{Title: title, Caption: "The " + p.meaning(k) + "."}
	for i, value := range values {
		result.Bars = append(result.Bars, bar{Name: value, Value: means[k][i].Y})
	}
	if all := t.Keys.Len(); all > len(values) {
		result.Caption += fmt.Sprintf(" These are the %d most frequent of %s values.", len(values), whole(all))
	}
	return []card{result}
}

func (p *probe) meaning(output int) string {
	switch classes := p.model.Label.Classes; p.model.Task() {
	case task.Regression:
		return "mean prediction"
	case task.Binary:
		return "mean probability of " + quote(classes[1])
	default:
		return "mean probability of " + quote(classes[output]) + ", the class that changes most"
	}
}

func (p *probe) numberCard(name string, numbers []float64, means [][]point) card {
	chart := &plot{X: numberAxis(name, numbers), Y: axis{Title: "mean probability", Include: []float64{0}}}
	if p.model.Task() == task.Regression {
		chart.Y = axis{Title: "mean prediction"}
	}
	for colour, k := range widest(means) {
		class := ""
		if classes := p.model.Label.Classes; p.model.Task().Classifies() {
			class = classes[len(classes)-len(means)+k]
		}
		chart.add(class, line, colour, means[k]...)
	}
	return card{Title: name, Plot: chart, Caption: curveRemarks(chart.X, len(means))}
}

func crossed(r *feature.Pipeline, column int) bool {
	return slices.ContainsFunc(r.Terms, func(t *feature.Term) bool {
		return len(t.Parts) > 1 && slices.ContainsFunc(t.Parts, func(p feature.Part) bool { return p.Column == column })
	})
}

// probedNumbers returns rising values of a number: the edges of its finest bins,
// or without enough of those, values around its mean.
func probedNumbers(terms []*feature.Term) (numbers []float64) {
	const most = 32
	for _, t := range terms {
		if edges := t.Parts[0].Edges; len(edges) > len(numbers) {
			numbers = edges
		}
	}
	if n := len(numbers); n > most {
		thinned := make([]float64, most)
		for i := range thinned {
			thinned[i] = numbers[i*(n-1)/(most-1)]
		}
		return thinned
	}
	if line := terms[0].Parts[0]; len(numbers) < 2 && line.Op == feature.Linear && line.Spread > 0 {
		numbers = nil
		for step := -4.0; step <= 4; step++ {
			numbers = append(numbers, line.Center+step/4*line.Spread)
		}
	}
	return numbers
}

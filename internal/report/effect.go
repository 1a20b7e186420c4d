package report

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// A page has the effects of so many columns, and an effect's chart so many classes.
const (
	maxEffects = 12
	maxCurves  = 4
)

// addColumns adds the columns' importance and effects. Those of a net or of trees need the record's sample of rows.
func (p *Page) addColumns(m *model.Model, record *learn.Record) {
	const maxListed = 24
	columns := slices.DeleteFunc(m.Importances(), func(c model.Importance) bool { return c.Importance == 0 })
	if len(columns) == 0 {
		p.add("What the model uses", "No column changes the score: the model predicts the same for all its training rows.")
		return
	}
	listed, more := firstOf(columns, maxListed, "columns and crosses that count")
	importance := card{Title: "Column importance", Caption: "How much a column moves the score."}
	switch m.Predictor.(type) {
	case *model.Linear:
		importance.Caption = "The standard deviation, over the training rows, of what a column adds to the score."
	case *model.Trees:
		importance.Caption = "The standard deviation, over a sample of the training rows, of what the splits on a column add to the score."
	case *model.Network:
		importance.Caption = "The standard deviation, over a sample of the training rows, of what leaving a column out does to the score."
	}
	importance.Caption += more
	if idle := len(m.Columns()) - len(columns); idle > 0 {
		importance.Caption += " Not shown: " + whole(idle) + " without any effect."
	}
	for _, c := range listed {
		importance.Bars = append(importance.Bars, bar{Name: c.Name, Value: c.Importance})
	}
	if len(m.Columns()) > 1 {
		p.add("What the model uses", "", importance)
	}
	p.addEffects(m, "Effects", record)
}

func (p *Page) addEffects(m *model.Model, title string, record *learn.Record) {
	columns := slices.DeleteFunc(m.Importances(), func(c model.Importance) bool { return c.Importance == 0 })
	switch predictor := m.Predictor.(type) {
	case *model.Linear:
		p.addLinearEffects(linearModel{m, predictor}, title, columns)
	case *model.Trees:
		p.addTreeEffects(m, predictor, title, record.TreeRows)
	case *model.Blend:
		for _, part := range predictor.Parts {
			p.addEffects(part.Model, "Effects in the part "+quote(part.Predictor.ModelName()), &learn.Record{TreeRows: record.TreeRows})
		}
	case *model.Network:
		p.addNetEffects(m, predictor, title, columns, &record.Sample)
	}
}

// linearModel is a model and its predictor.
type linearModel struct {
	*model.Model
	linear *model.Linear
}

func (p *Page) addLinearEffects(m linearModel, title string, columns []model.Importance) {
	columns, more := firstOf(columns, maxEffects, "by importance")
	var cards []card
	for _, c := range columns {
		effect := linearEffect(m, c)
		if c.Kind != model.Cross && crossed(m.Pipeline, m.Pipeline.Column(c.Name)) {
			effect.Caption += " Its crosses add to this."
		}
		cards = append(cards, effect)
		if words := wordsAmongNumbers(m.Pipeline, c); words != nil && effect.Plot != nil {
			bars, _ := strongest(m, []*feature.Term{words})
			cards = append(cards, card{Title: wordsTitle(c), Bars: bars, Caption: "Any other word adds nothing."})
		}
	}
	p.add(title, "What each value adds to "+scoreMeaning(m)+", compared with an empty cell and with all else equal. "+
		"They describe the model, not causes, and columns that say the same thing share their effect."+more, cards...)
}

func scoreMeaning(m linearModel) string {
	switch {
	case m.Task() == task.Binary:
		return "the log odds of " + quote(m.Label.Classes[1])
	case m.Task() == task.Multiclass:
		return "the score of a class"
	case m.Task() == task.Multilabel:
		return "the log odds of a class"
	case m.Loss.Kind == loss.Soft:
		return "the log odds of the prediction"
	case m.Loss.Kind == loss.Poisson:
		return "the logarithm of the prediction"
	}
	return "the prediction"
}

// effectsOf returns what a feature adds to the score as scoreMeaning has it: one number, or one
// for each of more than two classes.
func effectsOf(m linearModel, j int) []float64 {
	weights := make([]float64, m.Loss.Outputs)
	if !m.byClass() {
		weights = weights[:1]
	}
	for output, effect := range m.effects(j) {
		weights[output] = effect
	}
	return weights
}

// byClass reports whether a feature has an effect for each class.
func (m linearModel) byClass() bool {
	return m.Task() == task.Multiclass || m.Task() == task.Multilabel
}

// effects is effectsOf without some of those that are zero.
func (m linearModel) effects(j int) iter.Seq2[int, float64] {
	if m.byClass() {
		return m.linear.Of(j)
	}
	if m.Loss.Outputs == 2 {
		return slices.All([]float64{m.linear.At(j, 1) - m.linear.At(j, 0)})
	}
	return slices.All([]float64{m.Loss.LogOdds(m.linear.At(j, 0))})
}

// termsOf returns a column's own terms, or the term of a cross.
func termsOf(r *feature.Pipeline, c model.Importance) []*feature.Term {
	return slices.DeleteFunc(slices.Clone(r.Terms), func(t *feature.Term) bool {
		return (len(t.Parts) > 1) != (c.Kind == model.Cross) || r.Title(t) != c.Name
	})
}

// wordsAmongNumbers returns the term of a numeric column's words, or nil if it has none.
func wordsAmongNumbers(r *feature.Pipeline, c model.Importance) *feature.Term {
	for _, t := range termsOf(r, c) {
		if c.Kind == feature.Numeric && t.Parts[0].Op == feature.Category && t.Keys.Len() > 0 {
			return t
		}
	}
	return nil
}

func wordsTitle(c model.Importance) string { return c.Name + ": words among the numbers" }

func linearEffect(m linearModel, c model.Importance) card {
	terms := termsOf(m.Pipeline, c)
	if c.Kind == feature.Numeric {
		if curve := newCurve(m, terms); curve != nil {
			return curve.card(c.Name)
		}
	}
	things := map[feature.Kind]string{feature.Categorical: "value", feature.Text: "word, phrase or run of characters", model.Cross: "combination"}[c.Kind]
	bars, all := strongest(m, terms)
	result := card{Title: c.Name, Bars: bars}
	if all > len(bars) {
		result.Caption = "The strongest of " + whole(all) + " weights, each for a " + cmp.Or(things, "feature") + "."
	} else if things != "" {
		result.Caption = "Any other " + things + " adds nothing."
	}
	if c.Timezone != "" {
		result.Caption += " Hours, weekdays and months are those of " + c.Timezone + "."
	}
	if slices.ContainsFunc(terms, func(t *feature.Term) bool { return t.Parts[0].Scaling != "" }) {
		result.Caption += " A text adds a share of each weight, which is smaller the longer the text is."
	}
	if slices.ContainsFunc(terms, m.Pipeline.Weighted) {
		result.Caption += " A feature with a value adds its weight for each unit."
	}
	return result
}

// strongest returns the terms' largest effects, from both ends alike if there are enough, and the
// number of all that are not zero.
func strongest(m linearModel, terms []*feature.Term) (bars []bar, all int) {
	const shown = 14
	type effect struct {
		term        *feature.Term
		key, output int
		value       float64
	}
	var ends [2][]effect // the positive and the negative, the largest first
	for _, t := range terms {
		for key := range t.Keys.Len() {
			for output, value := range m.effects(t.First + key) {
				if value == 0 {
					continue
				}
				all++
				end := &ends[math.Float64bits(value)>>63]
				i := len(*end)
				for i > 0 && math.Abs((*end)[i-1].value) < math.Abs(value) {
					i--
				}
				if i < shown {
					*end = slices.Insert((*end)[:min(len(*end), shown-1)], i, effect{t, key, output, value})
				}
			}
		}
	}
	up := min(len(ends[0]), max(shown/2, shown-len(ends[1])))
	down := ends[1][:min(len(ends[1]), shown-up)]
	slices.Reverse(down)
	for _, e := range slices.Concat(ends[0][:up], down) {
		name := featureName(m.Pipeline, e.term, e.key)
		if m.byClass() {
			name = clip(40, name) + " → " + m.Label.Classes[e.output]
		}
		bars = append(bars, bar{Name: name, Value: e.value})
	}
	return bars, all
}

// featureName leaves out the column where the key alone is readable.
func featureName(r *feature.Pipeline, t *feature.Term, key int) string {
	if op := t.Parts[0].Op; len(t.Parts) == 1 && (op == feature.Category || op == feature.Words) {
		return string(t.Keys.At(key))
	}
	return r.Name(t, key)
}

// widest returns the outputs that vary most, given each one's curve.
func widest(curves [][]point) []int {
	order, spans := make([]int, len(curves)), make([]float64, len(curves))
	byHeight := func(a, b point) int { return cmp.Compare(a.Y, b.Y) }
	for k, curve := range curves {
		order[k], spans[k] = k, slices.MaxFunc(curve, byHeight).Y-slices.MinFunc(curve, byHeight).Y
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(spans[b], spans[a]) })
	return order[:min(len(order), maxCurves)]
}

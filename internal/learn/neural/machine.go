package neural

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// fieldsOf gives a field to each column, cross, and part of a date. Beyond nn.MaxFields of those, all features
// are one field, within which every pair interacts.
func fieldsOf(pipeline *feature.Pipeline) (fields []nn.Field) {
	column := -1 // of the last field, if more terms may join it
	for _, term := range pipeline.Terms {
		part := term.Parts[0]
		alone := len(term.Parts) > 1 || part.Op.OfDate()
		if term.Keys.Len() == 0 || !alone && part.Column == column {
			continue
		}
		fields, column = append(fields, nn.Field{First: term.First, Many: pipeline.Many(term)}), part.Column
		if alone {
			column = -1
		}
	}
	if len(fields) > nn.MaxFields {
		return []nn.Field{{Many: true}}
	}
	return fields
}

// addMachine puts a factorisation machine before some layers. An output layer alone is dropped.
func (b *builder) addMachine(layers nn.Spec) nn.Spec {
	machine := &nn.Machine{Fields: fieldsOf(b.net.Model.Pipeline)}
	machine.Pairs = len(machine.Fields) > 2
	b.net.Network.Machine = machine
	size := config.Factors.Or(b.options, b.net.defaultFactors())
	if len(layers) == 1 {
		layers = nil
	}
	return slices.Insert(layers, 0, nn.Item{Kind: nn.Factors, Size: []int{size}})
}

// defaultFactors gives more to rows of few fields, unless the table would be large. With its linear weight, a row of
// the table fills whole cache lines.
func (n *Net) defaultFactors() int {
	const minWidth, maxWidth, rowNumbers, tableNumbers = 16, 64, 256, 1 << 25
	width := maxWidth
	for width > minWidth && (n.breadth()*float64(width) > rowNumbers || n.Model.Pipeline.Features()*width > tableNumbers) {
		width /= 2
	}
	return width - 1
}

func describeMachine(net *nn.Net) string {
	spec := net.Spec()
	text := fmt.Sprintf("%s (--factors) for %s",
		plural.Count(spec[0].Size[0], "factor"), plural.Count(len(net.Machine().Fields), "field"))
	if len(spec) > 1 {
		text += fmt.Sprintf(", and beside them the layers (--layers) %s", spec[1:len(spec)-1])
	}
	return text
}

// breadth returns how many fields, or features of fields with many, share the score of an average row.
func (n *Net) breadth() float64 {
	byColumn, total := map[int]float64{}, 0.0
	pipeline := n.Model.Pipeline
	for _, term := range pipeline.Terms {
		switch part := term.Parts[0]; {
		case term.IsText(): // the squares of their values sum to 1
			total += min(term.Density, 1)
		case len(term.Parts) > 1 || part.Op.OfDate() || pipeline.Many(term):
			total += term.Density
		case term.Density > byColumn[part.Column]:
			total += term.Density - byColumn[part.Column]
			byColumn[part.Column] = term.Density
		}
	}
	return max(total, 2)
}

// machineRate returns Adagrad's default rate for a factorisation machine. The steps of all fields add up in a score.
func (n *Net) machineRate() float64 {
	const rate = 0.3
	return math.Round(1000*rate/math.Sqrt(n.breadth())) / 1000
}

// epsilon returns the optimiser's. A factorisation machine's is of the size of a few rows' gradients, or Adagrad
// would take a full step for a value that it has met once.
func (t *Training) epsilon() float64 {
	const forEachField = 0.15
	if t.Net.Network.Machine == nil || t.Settings.Optimizer != nn.Adagrad {
		return nn.DefaultEpsilon
	}
	return forEachField * t.Net.breadth() / float64(t.Settings.Batch)
}

// triesWithoutPairs reports whether the rows are so few that weights for the pairs of fields might do harm.
func (t *Training) triesWithoutPairs() bool {
	const rowsForEachPair, manyRows = 1000, 100_000
	m := t.Net.Network.Machine
	if m == nil || !m.Pairs || t.Net.prior != nil || t.Settings.Patience == 0 || t.gossips() {
		return false
	}
	pairs := len(m.Fields) * (len(m.Fields) - 1) / 2
	return t.Data.Total.Rows < int64(min(rowsForEachPair*pairs, manyRows))
}

func (t *Training) gossips() bool { return config.Sync.Get(t.Job.Options) == config.Gossip }

// tryWithoutPairs trains the same machine with equal weights for all pairs, and returns the one that validates better.
func tryWithoutPairs(ctx context.Context, weighted *Training) (*Training, error) {
	if !weighted.triesWithoutPairs() {
		return weighted, nil
	}
	weighted.Env.Notef("training again, with one weight for all pairs of fields")
	net, group := *weighted.Net, *weighted.group
	net.Model = net.Model.WithParameters(nil)
	net.Network = net.Model.Predictor.(*model.Network)
	net.Network.Machine = &nn.Machine{Fields: net.Network.Machine.Fields}
	if err := net.Network.LayOut(net.Model.Pipeline.Features(), net.Model.Loss.Outputs); err != nil {
		return nil, err
	}
	plain := &Training{
		Env: weighted.Env, Job: weighted.Job, Net: &net, Data: weighted.Data, Settings: weighted.Settings, group: &group,
	}
	group.cutLayers(plain)
	plain.Start()
	if _, err := runEpochs(ctx, plain, nil); err != nil {
		return nil, err
	}
	best := func(t *Training) float64 { return *t.History.Epochs[t.History.Best-1].ValidationLoss }
	weighted.Env.Notef("the validation loss is %.5g with a weight for each pair of fields, and %.5g without",
		best(weighted), best(plain))
	spent := weighted.History.spent + plain.History.spent
	weighted.History.spent, plain.History.spent = spent, spent
	if best(plain) < best(weighted) {
		return plain, nil
	}
	return weighted, nil
}

package neural

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
)

// AddValues gives a net that goes on from a model first weights of zero for each value that is new in a dataset.
// A rank tells the others only of the values in leastTold of its rows.
func (n *Net) AddValues(ctx context.Context, env *run.Env, set *colstore.Dataset, leastTold int64) error {
	width := n.Layers().InputWidth()
	if width == 0 {
		return nil
	}
	old := n.Model.Pipeline
	added, err := featurize.NewValues(ctx, learn.FeaturizeEnv(env), set, old, int64(cmp.Or(n.Model.Training.MinCount, 2)), leastTold)
	if err != nil {
		return err
	}
	grown, moved := new(feature.Pipeline), map[int]int{} // by a term's first feature, where that is now
	for _, c := range old.Columns {
		grown.Columns = append(grown.Columns, new(*c))
	}
	for i, term := range old.Terms {
		own := new(*term)
		if len(added[i]) > 0 {
			own.Keys = dict.List{}
			for j := range term.Keys.Len() {
				own.Keys.Append(term.Keys.At(j))
			}
			for _, key := range added[i] {
				own.Keys.Append([]byte(key))
			}
		}
		grown.Append(own)
		moved[term.First] = own.First
	}
	more := grown.Features() - old.Features()
	if more == 0 {
		return nil
	}
	env.Notef("adding %s that the model lacks", plural.Count(more, "value"))
	parameters, network := kernel.Floats(len(n.prior)+more*width), n.Network
	copy(parameters[grown.Features()*width:], n.prior[old.Features()*width:])
	var scales []float32
	for i, term := range old.Terms {
		from, to := term.First, term.First+term.Keys.Len()
		copy(parameters[grown.Terms[i].First*width:], n.prior[from*width:to*width])
		if len(network.Scales) > 0 && to > from { // a new sparse feature is scaled as the term's largest
			own := network.Scales[from:to]
			scales = append(append(scales, own...), slices.Repeat([]float32{slices.Min(own)}, len(added[i]))...)
		}
	}
	if network.Machine != nil {
		network.Machine = new(*network.Machine)
		network.Machine.Fields = slices.Clone(network.Machine.Fields)
		for i, field := range network.Machine.Fields {
			network.Machine.Fields[i].First = moved[field.First]
		}
	}
	n.prior, n.Model.Pipeline, network.Scales = parameters, grown, scales
	return network.LayOut(grown.Features(), n.Model.Loss.Outputs)
}

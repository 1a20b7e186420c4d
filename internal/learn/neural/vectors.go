package neural

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/score"
)

// pretrained is word vectors by the tokens that text yields.
type pretrained struct {
	*vectors.Vectors
	tokens dict.Index
	rows   []int // by token
}

// takeVectors adds the words of --vectors to the pipeline's text columns, and gives the layers an
// embedding of their size.
func (b *builder) takeVectors(ctx context.Context, pipeline *feature.Pipeline) error {
	if !slices.ContainsFunc(pipeline.Terms, (*feature.Term).IsText) {
		return usage.Errorf("--vectors needs a text column, and there is none; name one with --text")
	}
	path := config.Vectors.Get(b.options)
	v, err := score.LoadVectors(ctx, path)
	if err != nil {
		return err
	}
	if first := b.layers[0]; first.Kind != nn.Embed {
		b.layers = slices.Insert(b.layers, 0, nn.Item{Kind: nn.Embed, Size: []int{v.Dim}})
	} else if first.Size[0] != v.Dim {
		return usage.Errorf("--layers: layer 1, %s, must have the %d dimensions of %s", first, v.Dim, path)
	}
	b.net.pretrained = byToken(v)
	known, words := b.net.pretrained.extend(pipeline)
	if known == 0 {
		return fmt.Errorf("%s has a vector for none of the %s of the text; check that they are of one language",
			path, plural.Count(words, "word"))
	}
	b.env.Notef("%s has vectors for %d of the text's %s; they are fine-tuned and kept in the model",
		path, known, plural.Count(words, "word"))
	return nil
}

func byToken(v *vectors.Vectors) *pretrained {
	t := v.ByToken()
	return &pretrained{Vectors: v, tokens: t.Index, rows: t.Rows}
}

// extend gives the text columns the most frequent words, though no training row may have them. It
// returns how many of the columns' own words have vectors, and how many there are.
func (p *pretrained) extend(pipeline *feature.Pipeline) (known, words int) {
	const added = 100_000
	terms := pipeline.Terms
	pipeline.Terms = nil
	for _, term := range terms {
		if term.IsText() {
			keys := dict.NewIndex(term.Keys)
			for j := range keys.Len() {
				if bytes.IndexByte(keys.At(j), ' ') < 0 {
					words++
					known += min(1, p.tokens.Find(keys.At(j))+1)
				}
			}
			for j := range min(p.tokens.Len(), added) {
				keys.Add(p.tokens.At(j))
			}
			term.Keys = keys.List
		}
		pipeline.Append(term)
	}
	return known, words
}

// filler returns a function that copies the vectors into a block of the parameters. They are centred and
// brought to one size, so that the same rate suits those of any tool.
func (p *pretrained) filler(pipeline *feature.Pipeline) func(block []float32, from int) {
	const size, sample = 0.25, 10_000 // the root mean square of the frequent words' numbers
	frequent := p.rows[:min(sample, len(p.rows))]
	mean, square := make([]float64, p.Dim), 0.0
	for _, row := range frequent {
		for k, x := range p.Row(row) {
			mean[k] += float64(x) / float64(len(frequent))
			square += float64(x) * float64(x) / float64(len(frequent))
		}
	}
	for _, x := range mean {
		square -= x * x
	}
	scale := size / math.Sqrt(max(square/float64(p.Dim), 1e-30))
	return func(block []float32, from int) {
		first, end := from/p.Dim, (from+len(block))/p.Dim
		for _, term := range pipeline.Terms {
			for j := max(first-term.First, 0); term.IsText() && j < min(term.Keys.Len(), end-term.First); j++ {
				found := p.tokens.Find(term.Keys.At(j))
				if found < 0 {
					continue
				}
				for k, x := range p.Row(p.rows[found]) {
					block[(term.First+j-first)*p.Dim+k] = float32((float64(x) - mean[k]) * scale)
				}
			}
		}
	}
}

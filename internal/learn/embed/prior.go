package embed

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/score"
)

// prior is the vectors of --init.
type prior struct {
	*vectors.Tokens
	checksum uint32
	ids      []int // by word of the corpus, its token here or −1
}

// loadPrior reads --init, if there is one, and takes its dimensions and runs of characters.
func (t *training) loadPrior(ctx context.Context) error {
	path := config.EmbedInit.Get(t.options)
	if path == "" {
		return nil
	}
	v, err := score.LoadVectors(ctx, path)
	if err != nil {
		return err
	}
	if config.Dim.Given(t.options) && t.settings.Dim != v.Dim {
		return usage.Errorf("%s has %d dimensions, and --dim is %d; drop the flag", path, v.Dim, t.settings.Dim)
	}
	if t.settings.Dim = v.Dim; !config.EmbedChars.Given(t.options) {
		t.chars = v.Chars
	}
	t.prior = &prior{Tokens: v.ByToken(), checksum: crc32.ChecksumIEEE(kernel.View[byte](v.Values))}
	all, err := comm.AllGatherValue(ctx, t.env.Ranks, t.prior.checksum)
	if err == nil && len(slices.Compact(all)) > 1 {
		err = fmt.Errorf("the file of --init %s differs between ranks; put it where all read the same one", path)
	}
	const copies, perWord = 2, 64 // as they were read, and in the result
	return cmp.Or(err, t.env.Budget.Reserve(copies*int64(4*len(v.Values)+perWord*v.Len()), "the vectors of --init"))
}

// startFromPrior gives the words that the prior has their vectors.
func (t *training) startFromPrior() error {
	p, words, known := t.prior, t.corpus.Words.Len(), 0
	for word := range words {
		id := p.Index.Find(t.corpus.Words.At(word))
		if p.ids = append(p.ids, id); id >= 0 {
			copy(t.model.Parameters[word*t.model.Stride:], p.Row(p.Rows[id]))
			known++
		}
	}
	path := config.EmbedInit.Get(t.options)
	if known == 0 {
		return fmt.Errorf("%s has a vector for none of the %s of the text; check that they are of one language",
			path, plural.Count(words, "word"))
	}
	t.env.Notef("%s has %d of the text's %s; its other words keep their vectors", path, known, plural.Count(words, "word"))
	return nil
}

// extend returns the prior's words and then the new ones, with the vectors that were trained where there are any.
// Those are first moved so that the words in both keep their mean, and so their place among the others.
func (p *prior) extend(trained *vectors.Vectors) *vectors.Vectors {
	sums, known := make([]float64, p.Dim), 0.0
	for word, id := range p.ids {
		if id < 0 {
			continue
		}
		known++
		for k, x := range p.Row(p.Rows[id]) {
			sums[k] += float64(x - trained.Row(word)[k])
		}
	}
	all := *trained
	all.Words, all.Values = dict.List{}, make([]float32, 0, (len(p.Rows)+len(p.ids)-int(known))*p.Dim)
	for id, row := range p.Rows {
		all.Words.Append(p.Index.At(id))
		all.Values = append(all.Values, p.Row(row)...)
	}
	for word, id := range p.ids {
		if id < 0 {
			id = all.Len()
			all.Words.Append(trained.Words.At(word))
			all.Values = all.Values[:len(all.Values)+p.Dim]
		}
		for k, x := range trained.Row(word) {
			all.Row(id)[k] = x + float32(sums[k]/known)
		}
	}
	return &all
}

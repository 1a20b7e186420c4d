package word2vec

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/token"
)

// roundLength is the most words in a round. A longer sentence is cut.
const roundLength = 4096

// Corpus is one rank's text as ids, in rounds, with the vocabulary of all ranks.
type Corpus struct {
	Vocabulary
	Checksum uint32 // the sum of those of the sentences that this rank read, so it adds up over ranks

	rounds   []round
	renumber [][]uint32 // from each reader's ids to those of the merged counts, where word w is w+1
}

// Vocabulary is the words that get a vector, the most frequent first. It is the same on every rank.
type Vocabulary struct {
	Words  dict.List
	Counts []int64
	Total  int64 // the words in the text, rare ones included
}

// round is a run of sentences in one reader's ids, each sentence ended by a 0.
type round struct {
	ids    spill.Blob
	reader int
}

// Rounds returns the number of rounds.
func (c *Corpus) Rounds() int { return len(c.rounds) }

// Length returns a round's share of the work, in words and ends of sentences.
func (c *Corpus) Length(round int) int { return c.rounds[round].ids.Len() / 4 }

// Size returns the length of all rounds.
func (c *Corpus) Size() (size int64) {
	for round := range c.rounds {
		size += int64(c.Length(round))
	}
	return size
}

// Builder makes a corpus from batches of sentences, which several goroutines read at once.
type Builder struct {
	pool    *spill.Pool
	readers []*reader
	corpus  Corpus
}

type reader struct {
	tokenizer token.Tokenizer
	index     dict.Index
	text      []byte
	spans     []table.Span
	ids       []uint32
	rounds    []round
	checksum  uint32
}

// NewBuilder returns a builder for a number of goroutines, which keeps the ids in a pool.
func NewBuilder(pool *spill.Pool, workers int) *Builder {
	b := &Builder{pool: pool}
	for range workers {
		r := new(reader)
		r.index.Add(nil)
		b.readers = append(b.readers, r)
	}
	return b
}

// Add adds a sentence to a goroutine's batch.
func (b *Builder) Add(worker int, sentence []byte) {
	r := b.readers[worker]
	joined, ends := r.tokenizer.Split(sentence)
	if len(ends) == 0 {
		return
	}
	r.checksum += crc32.Checksum(joined, castagnoli)
	base := uint32(len(r.text))
	start := base
	for _, end := range ends {
		r.spans = append(r.spans, table.Span{Start: start, End: base + uint32(end)})
		start = base + uint32(end) + 1
	}
	r.text = append(append(r.text, joined...), '\n')
	r.spans = append(r.spans, table.Span{})
}

// Store counts and stores a goroutine's batch, and returns the memory that its distinct words take.
func (b *Builder) Store(worker int) (bytes int64, err error) {
	r := b.readers[worker]
	r.text, r.ids = slices.Grow(r.text, table.Padding), slices.Grow(r.ids[:0], len(r.spans))[:len(r.spans)]
	r.index.Count(r.ids, r.text, r.spans)
	blob, err := b.pool.Put(kernel.View[byte](r.ids))
	if err != nil {
		return 0, err
	}
	for from, to := 0, 0; from < len(r.ids); from = to {
		to = from + wholeSentences(r.ids[from:])
		r.rounds = append(r.rounds, round{blob.Slice(4*from, 4*to), worker})
	}
	return r.index.Size(), nil
}

// wholeSentences returns the length of the next round.
func wholeSentences(ids []uint32) int {
	for n := min(len(ids), roundLength); n > 0; n-- {
		if ids[n-1] == 0 {
			return n
		}
	}
	return roundLength
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Commit ends a stored batch. Calls come one at a time, in the order of the text.
func (b *Builder) Commit(worker int) {
	r, c := b.readers[worker], &b.corpus
	c.rounds = append(c.rounds, r.rounds...)
	c.Checksum += r.checksum
	r.text, r.spans, r.rounds, r.checksum = r.text[:0], r.spans[:0], r.rounds[:0], 0
}

// ErrNoWords says that no rank's text has a word.
var ErrNoWords = errors.New("there are no words")

// Finish merges the counts of all goroutines and ranks, and keeps the words that reach minCount.
func (b *Builder) Finish(ctx context.Context, ranks comm.Group, minCount int64) (*Corpus, error) {
	c, parts := b.corpus, make([]*dict.Counted, len(b.readers))
	for i, r := range b.readers {
		parts[i] = r.index.Counted()
	}
	b.readers = nil
	counted, renumber := dict.Merge(parts)
	c.renumber = renumber
	if ranks.Size() > 1 {
		var err error
		if counted, err = c.mergeRanks(ctx, ranks, counted); err != nil {
			return nil, err
		}
	}
	for id := 1; id < counted.Len(); id++ {
		c.Total += counted.Counts[id]
		if counted.Counts[id] >= minCount {
			c.Words.Append(counted.At(id))
			c.Counts = append(c.Counts, counted.Counts[id])
		}
	}
	switch {
	case c.Total == 0:
		return nil, ErrNoWords
	case len(c.Counts) == 0:
		return nil, fmt.Errorf("no word reaches --min-count %d: the most frequent, %s, has a count of %d; "+
			"lower it, or give more text", minCount, table.Quote(counted.At(1)), counted.Counts[1])
	case len(c.Counts) == 1:
		return nil, fmt.Errorf("only %s reaches --min-count %d, and vectors need two words; "+
			"lower it, or give more text", table.Quote(counted.At(1)), minCount)
	}
	return &c, nil
}

func (c *Corpus) mergeRanks(ctx context.Context, ranks comm.Group, counted *dict.Counted) (*dict.Counted, error) {
	var mine container.Encoder
	counted.Encode(&mine)
	all, err := ranks.AllGather(ctx, mine.Data)
	if err != nil {
		return nil, err
	}
	parts := make([]*dict.Counted, len(all))
	for rank, payload := range all {
		if parts[rank], err = dict.DecodeCounted(payload, dict.NoLimit, nil); err != nil {
			return nil, err
		}
	}
	merged, renumber := dict.Merge(parts)
	for _, ids := range c.renumber {
		for i, id := range ids {
			ids[i] = renumber[ranks.Rank()][id]
		}
	}
	return merged, nil
}

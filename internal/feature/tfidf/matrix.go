package tfidf

import (
	"context"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// builder is one goroutine's part of Matrix.
type builder struct {
	counts []uint32 // by key; all 0 between rows
	rows   *matrix.Rows
	buffer []byte
}

// Matrix returns the texts' rows under one of the corpus's terms. A row's keys are in the order of its text.
// scratch has an element for each worker.
func (c *Corpus) Matrix(ctx context.Context, t *feature.Term, workers *parallel.Pool, pool *spill.Pool,
	scratch []matrix.Rows) (*matrix.Chunked, error) {
	m, builders := matrix.NewChunked(c.Keys.Len(), c.firsts), make([]builder, workers.Size())
	m.Unit = true
	return m, workers.ForErr(ctx, len(c.chunks), func(worker, chunk int) error {
		b := &builders[worker]
		if b.counts == nil {
			b.counts, b.rows = make([]uint32, m.Features), &scratch[worker]
		}
		data, err := c.chunks[chunk].Bytes(&b.buffer)
		if err != nil {
			return err
		}
		b.rows.Reset()
		words, rows := kernel.View[uint32](data), c.firsts[chunk+1]-c.firsts[chunk]
		units := words[rows:]
		for _, count := range words[:rows] {
			b.addRow(c, units[:count], t.IDF)
			units = units[count:]
		}
		return m.Put(pool, chunk, b.rows)
	})
}

func (b *builder) addRow(c *Corpus, units []uint32, idf []uint8) {
	ids, counts := b.rows.IDs, b.counts
	start, n := len(ids), len(ids)
	for _, unit := range units {
		keys := c.keysOf[c.ends[unit]:c.ends[unit+1]]
		ids = kernel.Grow(ids[:n], len(keys))[:n+len(keys)]
		for _, key := range keys {
			ids[n] = key
			n += int((counts[key] - 1) >> 31) // past a new key, without a branch to mispredict
			counts[key]++
		}
	}
	ids, values := ids[:n], kernel.Grow(b.rows.Values, n-start)[:n]
	for i := start; i < n; i++ {
		values[i], counts[ids[i]] = float32(counts[ids[i]]), 0
	}
	feature.Scale(values[start:], ids[start:], idf)
	b.rows.IDs, b.rows.Values = ids, values
	b.rows.End()
}

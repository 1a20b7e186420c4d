package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/covey-ml/covey/internal/design"
	"github.com/covey-ml/covey/internal/memory"
	"github.com/covey-ml/covey/internal/token"
	"github.com/covey-ml/covey/internal/vectors"
	"github.com/covey-ml/covey/internal/word2vec"
)

// EmbedOptions is what word vectors to train.
type EmbedOptions struct {
	word2vec.Settings
	Text     []string // the columns to read; without them, the one that is text
	MinCount int
	Epochs   int

	Checkpoint string
	Resume     bool
}

// DefaultEmbedRate is fastText's rate for both methods.
const DefaultEmbedRate = 0.05

// Check returns a usage error for options that have no meaning.
func (o *EmbedOptions) Check() error {
	const mostNegatives, widest = 1000, math.MaxInt32
	for _, rule := range []struct {
		holds   bool
		message string
	}{
		{o.Dim >= 1 && o.Dim <= vectors.MaxDim, fmt.Sprintf("--dim must be from 1 to %d", vectors.MaxDim)},
		{o.Window >= 1 && o.Window <= widest, fmt.Sprintf("--window must be from 1 to %d", widest)},
		{o.Negatives >= 1 && o.Negatives <= mostNegatives, fmt.Sprintf("--negatives must be from 1 to %d", mostNegatives)},
		{o.MinCount >= 1, "--min-count must be at least 1"},
		{o.Epochs >= 1 && o.Epochs <= math.MaxInt32, "--epochs must be at least 1"},
		{o.Sample >= 0 && o.Sample < 1, "--sample must be a frequency below 1, such as 1e-3, or 0 to keep every word"},
		{o.Rate > 0 && o.Rate <= math.MaxFloat32, "--rate must be a positive number"},
		{!o.Resume || o.Checkpoint != "", "--resume needs --checkpoint"},
	} {
		if !rule.holds {
			return design.Usagef("%s", rule.message)
		}
	}
	return nil
}

func (o *EmbedOptions) describe() string {
	method := "skip-gram"
	if o.CBOW {
		method = "CBOW"
	}
	return fmt.Sprintf("%s, window %d, %s, minimum count %d, sample %g, rate %g, %s",
		method, o.Window, Count(o.Negatives, "negative"), o.MinCount, o.Sample, o.Rate, Count(o.Epochs, "epoch"))
}

// Embedded is trained vectors.
type Embedded struct {
	Vectors    *vectors.Vectors `json:"-"`
	Words      int64            `json:"words"`
	Vocabulary int              `json:"vocabulary"`
	Dim        int              `json:"dim"`
	Loss       float64          `json:"loss"` // of a pair, sampled in the last epoch
	Skipped    int64            `json:"skipped_rows"`
	Seconds    float64          `json:"seconds"`
}

// embedder is a run of Embed once the text has been read.
type embedder struct {
	*session
	EmbedOptions
	corpus *word2vec.Corpus
	model  *word2vec.Model
	done   int // epochs
	loss   float64
}

// Embed trains word vectors.
func Embed(ctx context.Context, r Runtime, in Input, o EmbedOptions) (*Embedded, error) {
	start := time.Now()
	if err := o.Check(); err != nil {
		return nil, err
	}
	s, err := newSession(r)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if s.Ranks.Size() > 1 {
		return nil, design.Usagef("word vectors are trained by one worker; use --threads")
	}
	e := &embedder{session: s, EmbedOptions: o}
	if err := e.prepareCheckpoint(ctx); err != nil {
		return nil, err
	}
	text := s.newTextReader(o.Text)
	if e.corpus, err = text.read(ctx, in, o.MinCount); err != nil {
		return nil, err
	}
	words := e.corpus.Words.Len()
	e.notef("read %s; %d distinct ones reach --min-count %d", Count(e.corpus.Total, "word"), words, o.MinCount)
	cost := o.Cost(words, s.Threads)
	if o.Checkpoint != "" {
		cost += 4 * int64(words) * int64(o.Dim)
	}
	if cost > s.free() {
		return nil, fmt.Errorf("the memory budget of %s is too small: training %d words of %d dimensions takes %s besides the text; raise --memory or --min-count, or lower --dim",
			memory.Format(s.Memory), words, o.Dim, memory.Format(cost))
	}
	e.model = word2vec.NewModel(&e.corpus.Vocabulary, o.Settings)
	if err := e.train(ctx); err != nil {
		return nil, err
	}
	return &Embedded{
		Vectors: e.vectors(e.model.Parameters[:0]), Words: e.corpus.Total, Vocabulary: words, Dim: o.Dim,
		Loss: e.loss, Skipped: text.skipped.Rows, Seconds: time.Since(start).Seconds(),
	}, nil
}

// vectors returns the vectors so far, with their values in buffer.
func (e *embedder) vectors(buffer []float32) *vectors.Vectors {
	training := e.describe()
	if e.done < e.Epochs {
		training += fmt.Sprintf(" (%d done)", e.done)
	}
	return &vectors.Vectors{Words: e.corpus.Words, Dim: e.Dim, Values: e.model.Vectors(buffer), Tokenizer: token.Version, Training: training}
}

func (e *embedder) train(ctx context.Context) error {
	if err := e.restore(ctx); err != nil {
		return err
	}
	trainer, length := word2vec.NewTrainer(e.crew, e.model, e.corpus), int64(0)
	for round := range e.corpus.Rounds() {
		length += int64(e.corpus.Length(round))
	}
	total, trained := length*int64(e.Epochs-e.done), new(atomic.Int64)
	for e.done < e.Epochs {
		loss, err := trainer.Run(ctx, e.corpus.Schedule(e.Seed, e.Ranks.Rank(), e.done, e.Epochs), func(t word2vec.Turn) {
			e.Progress(Stage{Name: "training"}, trained.Add(int64(e.corpus.Length(t.Round))), total)
		})
		if err == nil {
			err = e.model.Check(loss)
		}
		if err != nil {
			return err
		}
		if e.done++; loss.Pairs > 0 {
			e.loss = loss.Mean()
		}
		// An interrupt must not cut short the saving of an epoch that has been done.
		if err := e.save(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	if e.loss == 0 {
		return errors.New("no word had a neighbour to learn from; give text with a sentence a line, and for a small one --sample 0")
	}
	return nil
}

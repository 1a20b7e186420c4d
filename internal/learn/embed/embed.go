// Package embed trains word vectors, on one rank or on several.
package embed

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/covey-ml/covey/internal/algo/word2vec"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/run"
)

// Result is trained vectors.
type Result struct {
	Vectors    *vectors.Vectors  `json:"-"`
	Words      int64             `json:"words"`
	Vocabulary int               `json:"vocabulary"`
	Dim        int               `json:"dim"`
	Loss       float64           `json:"loss"` // of a pair, sampled in the last epoch
	Skipped    int64             `json:"skipped_rows"`
	Seconds    float64           `json:"seconds"`
	Sync       *learn.SyncResult `json:"sync,omitempty"`
}

// training is a call of Train once the text has been read.
type training struct {
	env      *run.Env
	options  *config.Values
	settings word2vec.Settings
	sync     paramsync.Config
	epochs   int
	chars    feature.CharRange
	prior    *prior // nil without --init

	corpus   *word2vec.Corpus
	model    *word2vec.Model
	trainer  *word2vec.Trainer
	progress func(word2vec.Turn)
	squares  []float32 // of Downpour's servers, at the start or the latest checkpoint
	done     int       // epochs
	loss     float64
}

// Train trains word vectors. In a group of ranks, every rank gets the same ones.
func Train(ctx context.Context, r run.Runtime, in ingest.Input, o *config.Values) (*Result, error) {
	start := time.Now()
	if err := o.Check(); err != nil {
		return nil, err
	}
	env, err := run.Start(r)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	t := &training{env: env, options: o, epochs: config.EmbedEpochs.Get(o)}
	t.settings = word2vec.Settings{
		CBOW: config.CBOW.Get(o), Dim: config.Dim.Get(o), Window: config.Window.Get(o), Negatives: config.Negatives.Get(o),
		Sample: config.Sample.Get(o), Rate: config.EmbedRate.Get(o), Seed: config.Seed.Get(o),
	}
	t.sync = paramsync.Config{
		Downpour: config.EmbedSync.Get(o) == config.Downpour,
		Pace:     paramsync.Pace{FetchEvery: config.EmbedFetchEvery.Get(o), PushEvery: config.EmbedPushEvery.Get(o)},
	}
	t.chars, _ = feature.ParseCharRange(config.EmbedChars.Get(o)) // the option's rule has seen it
	if err := t.loadPrior(ctx); err != nil {
		return nil, err
	}
	text := newTextReader(env, in, config.EmbedText.Get(o))
	t.corpus, err = text.read(ctx, config.EmbedMinCount.Get(o))
	if err != nil {
		return nil, err
	}
	sync, err := t.train(ctx)
	if err != nil {
		return nil, err
	}
	v := t.vectors(t.model.Parameters[:0])
	return &Result{
		Vectors: v, Words: t.corpus.Total, Vocabulary: v.Len(), Dim: t.settings.Dim,
		Loss: t.loss, Skipped: text.skipped.Rows, Seconds: time.Since(start).Seconds(), Sync: sync,
	}, nil
}

// vectors returns the vectors so far, with their values in buffer.
func (t *training) vectors(buffer []float32) *vectors.Vectors {
	s, method := t.settings, "skip-gram"
	if s.CBOW {
		method = "CBOW"
	}
	how := fmt.Sprintf("%s, window %d, %s, minimum count %d, sample %g, rate %g, %s", method, s.Window,
		plural.Count(s.Negatives, "negative"), config.EmbedMinCount.Get(t.options), s.Sample, s.Rate, plural.Count(t.epochs, "epoch"))
	if t.done < t.epochs {
		how += fmt.Sprintf(" (%d done)", t.done)
	}
	if t.chars.Valid() {
		how += ", unknown words by runs of " + t.chars.String() + " characters"
	}
	v := &vectors.Vectors{
		Words: t.corpus.Words, Dim: s.Dim, Values: t.model.Vectors(buffer), Tokenizer: token.Version, Chars: t.chars, Training: how,
	}
	if t.prior != nil {
		v.Training += ", from earlier vectors"
		return t.prior.extend(v)
	}
	return v
}

func (t *training) replicated() bool { return t.env.Ranks.Size() > 1 || t.sync.Downpour }

// prepare divides the corpus into steps, and makes the model if it fits.
func (t *training) prepare(ctx context.Context) (plan stepPlan, err error) {
	env, words := t.env, t.corpus.Words.Len()
	env.Notef("read %s; %d distinct ones reach --min-count %d",
		plural.Count(t.corpus.Total, "word"), words, config.EmbedMinCount.Get(t.options))
	if env.Ranks.Size() > 1 {
		if err := t.shuffleAmongRanks(ctx); err != nil {
			return plan, err
		}
	}
	if spilled := env.Budget.Spilled(); spilled > 0 {
		env.Notef("keeping %s of the text on disk", memory.Format(spilled))
	}
	plan, err = t.planSteps(ctx)
	if err != nil {
		return plan, err
	}
	cost := t.settings.Cost(words, env.Threads)
	if t.replicated() {
		cost += t.replicaCost(plan.steps)
	}
	if config.Checkpoint.Given(t.options) {
		cost += 4 * int64(words) * int64(t.settings.Dim)
	}
	if cost > env.Budget.Free() {
		return plan, fmt.Errorf("the memory budget of %s is too small: training %d words of %d dimensions takes %s "+
			"besides the text; raise --memory or --min-count, or lower --dim",
			memory.Format(env.Memory), words, t.settings.Dim, memory.Format(cost))
	}
	t.model = word2vec.NewModel(&t.corpus.Vocabulary, t.settings)
	if t.sync.Downpour {
		t.squares = kernel.Floats(len(t.model.Parameters))
		kernel.Fill(t.squares, serverRate*serverRate)
	}
	if t.prior != nil {
		err = t.startFromPrior()
	}
	return plan, err
}

func (t *training) train(ctx context.Context) (*learn.SyncResult, error) {
	plan, err := t.prepare(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := t.openCheckpoints(ctx)
	if err != nil {
		return nil, err
	}
	total := t.corpus.Size() * int64(t.epochs-t.done)
	var trained atomic.Int64
	t.progress = func(turn word2vec.Turn) {
		t.env.Progress(run.Stage{Name: "training"}, trained.Add(int64(t.corpus.Length(turn.Round))), total)
	}
	t.trainer = word2vec.NewTrainer(t.env.Workers, t.model, t.corpus)
	runEpoch := func(ctx context.Context, turns []word2vec.Turn) (word2vec.Loss, error) {
		return t.trainer.Run(ctx, turns, t.progress)
	}
	collect := func(context.Context) error { return nil }
	var w *worker
	if t.replicated() {
		w = t.newWorker(plan)
		runEpoch, collect = w.runEpoch, w.sync.CollectState
	}
	for t.done < t.epochs {
		loss, err := runEpoch(ctx, t.corpus.Schedule(t.settings.Seed, t.env.Ranks.Rank(), t.done, t.epochs))
		if err == nil {
			err = t.model.Check(loss)
		}
		if err != nil {
			return nil, err
		}
		t.done++
		if loss.Pairs > 0 {
			t.loss = loss.Mean()
		}
		if err := t.save(ctx, dir, collect); err != nil {
			return nil, err
		}
	}
	if t.loss == 0 {
		return nil, errors.New("no word had a neighbour to learn from; " +
			"give text with a sentence a line, and for a small one --sample 0")
	}
	if w == nil {
		return nil, nil
	}
	return w.meter.Result(ctx, t.done, w.sync.Staleness())
}

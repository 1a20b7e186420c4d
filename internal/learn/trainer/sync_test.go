package trainer_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/embed"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
	"github.com/covey-ml/covey/internal/testenv/schedule"
)

func sharingFiles(ranks int, paths ...string) []ingest.Input {
	return sharing(ranks, fromFiles(paths...))
}

// scheduledRanks returns ranks on which Downpour always takes its pushes and fetches in one order.
func scheduledRanks(size int) []comm.Group { return schedule.Groups(size, 1) }

// trainTogether returns the model that all ranks must have.
func trainTogether(t *testing.T, inputs []ingest.Input, o flags) *learn.Result {
	t.Helper()
	results, errs := trainOnRanks(t, inputs, o)
	testenv.Must(t, errors.Join(errs...))
	for rank, got := range results[1:] {
		wantSameModel(t, fmt.Sprint("rank ", rank+1), got, results[0])
	}
	return results[0]
}

func wantCloseNets(t *testing.T, way string, got, want *learn.Result, tolerance float64) {
	t.Helper()
	for i, x := range network(want.Model).Parameters {
		if y := network(got.Model).Parameters[i]; !(math.Abs(float64(x-y)) <= tolerance) {
			t.Fatalf("%s: parameter %d is %g, want %g", way, i, y, x)
		}
	}
	if a, b := got.Model.Training, want.Model.Training; a.Rows != b.Rows || math.Abs(a.Objective-b.Objective) > tolerance {
		t.Errorf("%s: the training is %+v, want %+v", way, a, b)
	}
}

// When a batch is all the rows, their order does not matter, but one that is lost, repeated or held
// out in error does.
func TestAnyGroupTakesOneMachinesStepsOnWholeBatches(t *testing.T) {
	rows := mixedRows(700, 1)
	o := predicting("class", "w") + " layers=embed:8,tanh,6,tanh optimizer=sgd rate=0.3 batch=1000 epochs=5"
	want := train(t, 1, fromRows(rows), o)
	if want.Validation == nil {
		t.Fatal("no rows are held out")
	}
	for _, c := range []struct {
		split  int
		shares []int
	}{{1, []int{490, 210}}, {1, []int{350, 0, 350}}, {3, []int{0, 1, 699}}, {2, []int{100, 300, 0, 300}}} {
		var inputs []ingest.Input
		left := rows
		for _, share := range c.shares {
			inputs, left = append(inputs, fromRows(left[:share])), left[share:]
		}
		got := trainTogether(t, inputs, o.with("split=%d", c.split))
		wantCloseNets(t, fmt.Sprint(c), got, want, 1e-4)
		if s := got.Sync; got.Validation.Rows != want.Validation.Rows || s.Replicas != len(inputs)/c.split || s.Bytes == 0 {
			t.Errorf("%v: %d rows are held out, want %d; %+v", c, got.Validation.Rows, want.Validation.Rows, s)
		}
	}
}

// With a rate too small to change anything, the loss of an epoch is the mean over the rows it used.
func TestAnEpochUsesEveryRowOnce(t *testing.T) {
	for _, count := range fewIfShort(1, []int{100, 3}) {
		rows := mixedRows(count, 2)
		o := predicting("amount", "") + " layers=embed:4,tanh optimizer=adagrad rate=1e-12 batch=10 epochs=2 patience=0"
		want := train(t, 1, fromRows(rows), o)
		for _, how := range []string{config.AllReduce, config.Downpour} {
			for _, c := range [][2]int{{2, 1}, {7, 1}, {6, 2}} {
				inputs := []ingest.Input{fromRows(rows[:count*7/10]), fromRows(rows[count*7/10:])}
				for len(inputs) < c[0] {
					inputs = append(inputs, fromRows(nil))
				}
				if got := trainTogether(t, inputs, o.with("sync=%s split=%d", how, c[1])).Epochs[1].Loss; math.Abs(got/want.Epochs[1].Loss-1) > 1e-5 {
					t.Errorf("%d rows, %s, ranks and split %v: the loss is %g, want %g", count, how, c, got, want.Epochs[1].Loss)
				}
			}
		}
	}
}

func TestWorkersLearnFromRowsSortedByClass(t *testing.T) {
	skipIfShort(t)
	sorted, test := writeFile(t, "sorted.svm", strings.Join(wideRows(8000, 400, 4, 1), "")), writeFile(t, "test.svm", strings.Join(wideRows(8000, 400, 4, 2), ""))
	o := flags("layers=8,relu epochs=3 rate=0.02 seed=0")
	want := evaluateOn(t, train(t, 1, fromFiles(sorted), o).Model, test)["accuracy"]
	// At this rate Adagrad's first steps are as long as those of Adam.
	for _, how := range []flags{"", " sync=downpour rate=0.45 fetch-every=2 push-every=2", " sync=downpour rate=0.45 split=2"} {
		trained := trainTogether(t, sharingFiles(4, sorted), o+how)
		if got := evaluateOn(t, trained.Model, test)["accuracy"]; want < 0.6 || got < want-0.01 { // 0.625 is the best possible
			t.Errorf("%+v: accuracy %g, and %g on one machine", trained.Sync, got, want)
		}
		if d := trained.Sync.DownpourResult; how != "" && (d.MeanStaleness <= 0 || float64(d.MaxStaleness) < d.MeanStaleness) {
			t.Errorf("the staleness is %+v", d)
		}
	}
}

func TestANetResumesOnOtherRanks(t *testing.T) {
	path := writeFile(t, "rows.jsonl", jsonLines(t, mixedRows(300, 1)))
	for _, c := range fewIfShort(1, []struct {
		sync                 string
		split, before, after int
	}{
		{config.Downpour, 2, 2, 1}, // one replica, so its steps are always the same
		{config.AllReduce, 1, 3, 2}, {config.AllReduce, 2, 4, 1}, {config.AllReduce, 1, 1, 3},
	}) {
		o := predicting("y", "").with("layers=embed:6,tanh batch=1000 epochs=6 sync=%s", c.sync)
		want := train(t, 1, fromFiles(path), o)
		o = o.with("checkpoint=%s epochs=3 split=%d", t.TempDir(), c.split)
		first := trainTogether(t, sharingFiles(c.before, path), o)
		o += " resume epochs=6 split="
		got := trainTogether(t, sharingFiles(c.after, path), o)
		if wantCloseNets(t, fmt.Sprint(c), got, want, 1e-3); got.Epochs[2].Seconds != first.Epochs[2].Seconds {
			t.Errorf("%v: it started anew", c)
		}
	}
}

func TestDivergenceEndsAllRanksWithOneError(t *testing.T) {
	path := writeFile(t, "rows.jsonl", jsonLines(t, mixedRows(400, 1)))
	for _, how := range []flags{"", "split=2", "sync=downpour", "sync=downpour split=2"} {
		o := predicting("amount", "").with("layers=8,relu rate=1e6 batch=8 %s", how)
		var ranks sync.WaitGroup
		for _, group := range comm.InMemory(4) {
			ranks.Go(func() { // and nothing cancels them
				_, err := tryTrain(t.Context(), run.Runtime{Threads: 1, Ranks: group}, sharingFiles(1, path)[0], o)
				if err == nil || err.Error() != "training diverged in epoch 1 at rate 1e+06; lower --rate" {
					t.Errorf("%+v, rank %d: %v", how, group.Rank(), err)
				}
			})
		}
		ranks.Wait()
	}
}

const tinyVectors flags = "dim=16 window=3 negatives=3 min-count=1 epochs=3 sample=0"

// embedTogether returns the vectors that all ranks must have. watch gets rank 0's progress.
func embedTogether(t *testing.T, inputs []ingest.Input, o flags, watch func(done, total int64, cancel func())) (*embed.Result, error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results, errs := make([]*embed.Result, len(inputs)), make([]error, len(inputs))
	var ranks sync.WaitGroup
	for rank, group := range scheduledRanks(len(inputs)) {
		ranks.Go(func() {
			r := run.Runtime{Threads: 1, Ranks: group, Progress: func(stage run.Stage, done, total int64) {
				if rank == 0 && watch != nil && stage.Name == "training" {
					watch(done, total, cancel)
				}
			}}
			results[rank], errs[rank] = embed.Train(ctx, r, inputs[rank], configtest.Embed(string(o)))
			if errs[rank] != nil {
				cancel()
			}
		})
	}
	ranks.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for rank, got := range results {
		if !slices.Equal(got.Vectors.Values, results[0].Vectors.Values) {
			t.Errorf("rank %d has other vectors than rank 0", rank)
		}
	}
	return results[0], nil
}

func mustEmbed(t *testing.T, inputs []ingest.Input, o flags) *embed.Result {
	t.Helper()
	embedded, err := embedTogether(t, inputs, o, nil)
	testenv.Must(t, err)
	return embedded
}

// topicalText is sorted by topic. The words of the third are c0, c1, …, and some share of all is "the".
func topicalText(lines int, the float64) string {
	var text []byte
	random := rand.New(rand.NewPCG(1, 2))
	for line := range lines {
		for range 10 {
			if random.Float64() < the {
				text = append(text, "the "...)
			} else {
				text = fmt.Appendf(text, "%c%d ", 'a'+4*line/lines, random.IntN(1+random.IntN(60)))
			}
		}
		text = append(text, '\n')
	}
	return string(text)
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}

// wantTopics checks that each word's nearest is of its topic.
func wantTopics(t *testing.T, way string, e *embed.Result) {
	t.Helper()
	v, wrong := e.Vectors, 0
	for word := range v.Len() {
		nearest, best := 0, math.Inf(-1)
		for other := range v.Len() {
			if cosine := dot(v.Row(word), v.Row(other)) / math.Sqrt(dot(v.Row(other), v.Row(other))); other != word && cosine > best {
				nearest, best = other, cosine
			}
		}
		if v.Words.At(word)[0] != v.Words.At(nearest)[0] {
			wrong++
		}
	}
	if wrong > v.Len()/20 {
		t.Errorf("%s: %d of %d words are nearest to one of another topic", way, wrong, v.Len())
	}
}

func TestOneVeryFrequentWordOn1And32Workers(t *testing.T) {
	if testing.Short() {
		t.Skip("runs 32 ranks")
	}
	path, o := writeFile(t, "text.txt", topicalText(14_000, 0.5)), tinyVectors
	lengths := func(e *embed.Result) (frequent, mean float64) {
		v := e.Vectors
		return math.Sqrt(dot(v.Row(0), v.Row(0))), math.Sqrt(dot(v.Values, v.Values) / float64(v.Len()))
	}
	for _, c := range []struct {
		sync            string
		workers, epochs int
	}{
		{config.AllReduce, 7, 3}, {config.AllReduce, 32, 3},
		// A replica lags by two steps, and an epoch has only a few, so Downpour needs more epochs.
		{config.Downpour, 7, 6}, {config.Downpour, 32, 20},
	} {
		o = o.with("sync= epochs=%d", c.epochs)
		wantFrequent, wantMean := lengths(mustEmbed(t, sharingFiles(1, path), o))
		o = o.with("sync=%s", c.sync)
		frequent, mean := lengths(mustEmbed(t, sharingFiles(c.workers, path), o))
		if !(math.Abs(math.Log2(frequent/wantFrequent)) < 1.5 && math.Abs(math.Log2(mean/wantMean)) < 0.5) {
			t.Errorf("%s on %d: the frequent word has length %g and the others %g, against %g and %g on one", c.sync, c.workers, frequent, mean, wantFrequent, wantMean)
		}
	}
}

func TestWorkersEmbedASortedCorpusFromAnySource(t *testing.T) {
	text := topicalText(12_000, 0)
	path, o := writeFile(t, "text.txt", text), tinyVectors
	for _, how := range []string{config.AllReduce, config.Downpour} {
		o = o.with("sync=%s", how)
		wantTopics(t, how, mustEmbed(t, sharingFiles(4, path), o))
	}
	o += " epochs=1 sample=1e-4"
	paths := []string{path, writeFile(t, "line.txt", strings.Repeat("one long line ", 80_000)), importStore(t, fromFiles(path)), writeFile(t, "short.txt", "two words\n")}
	want, got := mustEmbed(t, sharingFiles(1, paths...), o), mustEmbed(t, sharingFiles(3, paths...), o)
	if got.Words != 2*120_000+240_000+2 || got.Vocabulary != want.Vocabulary {
		t.Errorf("three workers read %+v, and one %+v", got, want)
	}
	o += " sample=0"
	if got := mustEmbed(t, sharingFiles(3, paths[3]), o); got.Words != 2 {
		t.Errorf("two of three workers have no text, and all read %+v", got)
	}
}

func TestVectorsResumeOnFewerRanks(t *testing.T) {
	skipIfShort(t)
	path := writeFile(t, "text.txt", topicalText(12_000, 0))
	for _, how := range []string{config.AllReduce, config.Downpour} {
		folder := t.TempDir()
		o := tinyVectors.with("sync=%s checkpoint=%s", how, folder)
		_, err := embedTogether(t, sharingFiles(3, path), o, func(done, total int64, cancel func()) {
			if done > total/2 {
				cancel()
			}
		})
		if _, missing := score.LoadVectors(t.Context(), filepath.Join(folder, embed.LatestVectors)); !errors.Is(err, context.Canceled) || missing != nil {
			t.Fatal(cmp.Or(missing, err))
		}
		o += " resume"
		got := mustEmbed(t, sharingFiles(2, path), o)
		if wantTopics(t, how, got); got.Sync.Epochs != 2 {
			t.Errorf("%s: %d epochs were left, want 2", how, got.Sync.Epochs)
		}
	}
}

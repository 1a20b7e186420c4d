package trainer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

type row = map[string]any

// mixedRows returns rows with every kind of column, and the labels y (two classes), class (four),
// amount and count. It computes in integers, so that every build makes the same rows.
func mixedRows(n int, seed uint64) []row {
	rng := rand.New(rand.NewPCG(seed, 1))
	skewed := func(values int) int { return rng.IntN(1 + rng.IntN(1+rng.IntN(values))) }
	rows := make([]row, n)
	for i := range rows {
		age, price, town, shop, user := 18+rng.IntN(60), rng.IntN(100_000), rng.IntN(7), rng.IntN(5), skewed(n)
		when := time.Unix(1_700_000_000+rng.Int64N(30_000_000), 0).UTC()
		score := age/4 - price/10_000 + user%5 + when.Hour()/4 + 12*((town+shop)%2) - 16 + rng.IntN(17) - 8
		var words, tags []string
		for range 3 + rng.IntN(4) {
			word := skewed(300)
			words, score = append(words, fmt.Sprint("w", word)), score+word%3-1
		}
		for range rng.IntN(3) {
			tags = append(tags, fmt.Sprint("t", skewed(40)))
		}
		basket := map[string]float64{}
		for range rng.IntN(4) {
			item, amount := skewed(60), rng.IntN(40)-10
			basket[fmt.Sprint("i", item)], score = float64(amount)/10, score+amount*(item%3-1)/8
		}
		rows[i] = row{
			"age": age, "price": float64(price) / 100, "town": fmt.Sprint("town", town), "shop": fmt.Sprint("shop", shop),
			"user": fmt.Sprintf("user-%08x", uint32(user)*2654435761), "when": when, "note": strings.Join(words, " "),
			"tags": tags, "basket": basket, "w": float64(rng.IntN(8)) / 3,
			"y": score > 5, "class": string(rune('a' + min(max(score+8, 0)/8, 3))), "amount": float64(score*100+rng.IntN(100)) / 7, "count": max(0, score/3),
		}
		if rng.IntN(20) == 0 {
			delete(rows[i], "age")
		}
		if rng.IntN(100) == 0 {
			rows[i]["rare"] = fmt.Sprint("r", rng.IntN(4))
		}
		if i > n*3/4 {
			rows[i]["a_late_key"] = rng.IntN(3)
		}
	}
	return rows
}

func fromRows(rows []row) ingest.Input {
	return ingest.Input{Source: table.NewRowSource(func() (next row, ok bool) {
		if ok = len(rows) > 0; ok {
			next, rows = rows[0], rows[1:]
		}
		return next, ok
	}, false)}
}

func fromFiles(paths ...string) ingest.Input { return ingest.Input{Paths: paths} }

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testenv.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func jsonLines(t testing.TB, rows []row) string {
	t.Helper()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	for _, r := range rows {
		testenv.Must(t, encoder.Encode(r))
	}
	return text.String()
}

func importStore(t testing.TB, in ingest.Input) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.store")
	if _, err := ingest.Import(t.Context(), run.Runtime{Threads: 2}, in, nil, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// flags is options as configtest takes them, in which a later one replaces an earlier one.
type flags string

func (f flags) with(format string, args ...any) flags {
	return f + " " + flags(fmt.Sprintf(format, args...))
}

func jobOf(ctx context.Context, in ingest.Input, o flags) learn.Job {
	if in.SkipBadRows {
		o += " skip-bad-rows"
	}
	job := learn.Job{Input: in, Options: configtest.Train(string(o))}
	members, err := config.ReadSet(ctx, job.Options)
	if err != nil {
		panic(err)
	}
	job.Members = members
	return job
}

func tryTrain(ctx context.Context, r run.Runtime, in ingest.Input, o flags) (*learn.Result, error) {
	return trainer.Train(ctx, r, jobOf(ctx, in, o))
}

func train(t *testing.T, threads int, in ingest.Input, o flags) *learn.Result {
	t.Helper()
	trained, err := tryTrain(t.Context(), run.Runtime{Threads: threads}, in, o)
	testenv.Must(t, err)
	return trained
}

func network(m *model.Model) *model.Network { return m.Predictor.(*model.Network) }

// trainOnRanks gives each input to a rank. The first to fail cancels the others, as an engine does.
func trainOnRanks(t *testing.T, inputs []ingest.Input, o flags) ([]*learn.Result, []error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results, errs := make([]*learn.Result, len(inputs)), make([]error, len(inputs))
	var ranks sync.WaitGroup
	for rank, group := range scheduledRanks(len(inputs)) {
		ranks.Go(func() {
			results[rank], errs[rank] = tryTrain(ctx, run.Runtime{Threads: 1 + rank%2, Ranks: group}, inputs[rank], o)
			if errs[rank] != nil {
				cancel()
			}
		})
	}
	ranks.Wait()
	return results, errs
}

func modelBytes(t testing.TB, m *model.Model) []byte {
	t.Helper()
	var file bytes.Buffer
	testenv.Must(t, m.Write(&file))
	return file.Bytes()
}

func wantSameModel(t *testing.T, way string, got, want *learn.Result) {
	t.Helper()
	if !bytes.Equal(modelBytes(t, got.Model), modelBytes(t, want.Model)) {
		t.Errorf("%s: another model; %s", way, firstDifference(got.Model, want.Model))
	}
	if got.Rows != want.Rows || got.Skipped != want.Skipped || got.Features != want.Features {
		t.Errorf("%s: %d rows, %d skipped and %d features, want %d, %d and %d", way, got.Rows, got.Skipped, got.Features, want.Rows, want.Skipped, want.Features)
	}
	if difference := firstDifference(got.Validation, want.Validation); difference != "" {
		t.Errorf("%s: other metrics; %s", way, difference)
	}
}

func firstDifference(got, want any) string {
	a, _ := json.Marshal(got)
	b, _ := json.Marshal(want)
	for i := range min(len(a), len(b)) {
		if from := max(0, i-80); a[i] != b[i] {
			return fmt.Sprintf("got %.160s, want %.160s", a[from:], b[from:])
		}
	}
	return ""
}

func wantSameOnRanks(t *testing.T, inputs []ingest.Input, o flags, want *learn.Result) {
	t.Helper()
	results, errs := trainOnRanks(t, inputs, o)
	testenv.Must(t, errors.Join(errs...))
	for rank, got := range results {
		wantSameModel(t, fmt.Sprintf("rank %d of %d", rank, len(results)), got, want)
	}
}

// skipIfShort leaves a test to the full run. The short one, which the race detector gets, needs only
// one case of each way in which goroutines work together.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("other tests run the same goroutines")
	}
}

// fewIfShort returns the cases, of which the short run takes only the first so many.
func fewIfShort[T any](few int, cases []T) []T {
	if testing.Short() {
		return cases[:few]
	}
	return cases
}

func wantClose(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*math.Abs(want)) {
		t.Errorf("%s is %.9g, want %.9g", what, got, want)
	}
}

// objectiveOf recomputes a logistic or softmax model's objective from its scores and weights.
func objectiveOf(t *testing.T, m *model.Model, rows []row) (total float64) {
	t.Helper()
	scorer := m.NewScorer()
	for _, r := range rows {
		p, err := scorer.Values(r)
		testenv.Must(t, err)
		m.Loss.Predict(p)
		if len(p) == 1 {
			p = []float64{1 - p[0], p[0]}
		}
		total -= math.Log(p[slices.Index(m.Label.Classes, fmt.Sprint(r[m.Label.Name]))])
	}
	for _, w := range m.Predictor.(*model.Linear).Weights {
		total += m.Training.L1*math.Abs(w) + m.Training.L2*w*w/2
	}
	return total
}

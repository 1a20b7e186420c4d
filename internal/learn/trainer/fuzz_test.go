package trainer_test

import (
	"bytes"
	"cmp"
	"context"
	"image"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export"
	"github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
	"github.com/covey-ml/covey/internal/testenv/forge"
)

var oneThread = run.Runtime{Threads: 1, Memory: 1 << 30}

// fuzzRows returns a few rows with every kind of column, and a file of them.
func fuzzRows(f *testing.F, n int) ([]row, ingest.Input) {
	rows := mixedRows(n, 1)
	for i, r := range rows {
		r["y"], r["class"], r["labels"] = i%2 == 0, []string{"a", "b", "c"}[i%3], []string{"a", "b", "c"}[i%3:]
		r["pixels"], r["note"] = []int{i % 5, i % 2, 3, i % 3}, []string{"good tea", "bad tea", "fine"}[i%3]
	}
	return rows, fromFiles(writeFile(f, "rows.jsonl", jsonLines(f, rows)))
}

// idxFiles writes 24 images of 4x4 pixels, with their labels.
func idxFiles(f *testing.F) ingest.Input {
	images, labels := []byte{0, 0, 8, 3, 0, 0, 0, 24, 0, 0, 0, 4, 0, 0, 0, 4}, []byte{0, 0, 8, 1, 0, 0, 0, 24}
	for i := range 24 * 16 {
		images = append(images, byte(i*i%3*100))
	}
	name := writeFile(f, "train-images-idx3-ubyte", string(images))
	labels = append(labels, bytes.Repeat([]byte{0, 1, 2}, 8)...)
	testenv.Must(f, os.WriteFile(filepath.Join(filepath.Dir(name), "train-labels-idx1-ubyte"), labels, 0o600))
	return fromFiles(name)
}

// FuzzModels does with a forged model of each kind all that the commands do.
func FuzzModels(f *testing.F) {
	rows, table := fuzzRows(f, 30)
	images, file := idxFiles(f), filepath.Join(f.TempDir(), "forged.covey")
	store := fromFiles(importStore(f, fromRows(rows))) // in which the basket is one sparse column
	words := writeFile(f, "words.txt", "good 1 0\nbad -1 0\nfine 1 1\n")
	trained := func(in ingest.Input, o flags) *model.Model {
		result, err := tryTrain(f.Context(), oneThread, in, o)
		testenv.Must(f, err)
		return result.Model
	}
	var seeds []forge.Seed
	add := func(name string, m *model.Model, in ingest.Input, again flags) {
		seeds = append(seeds, forge.Seed{Name: name, File: modelBytes(f, m), Use: func(t *testing.T, forged []byte) error {
			m, err := model.ReadStream(bytes.NewReader(forged))
			if err == nil {
				useModel(t, m, in, rows[0])
				testenv.Must(t, os.WriteFile(file, forged, 0o600))
				_, _ = tryTrain(t.Context(), oneThread, in, again.with("init=%s", file))
			}
			return err
		}})
	}
	for _, c := range []struct {
		name        string
		in          ingest.Input
		first, each flags
	}{
		{"linear", store, "label=y columns=age,town,note,when,basket text=note l2=1 cross=town:age weight=w", "iterations=1"},
		{"text", table, "label=class columns=note text=note", "iterations=1"},
		{"labels", table, "label=labels columns=note,shop text=note chars=none", "iterations=1"},
		{"online", table, "label=count columns=age,town,tags solver=online loss=poisson", ""},
		{"trees", table, "label=class columns=age,town,when model=trees cross=town:age class-weight=a=2", "trees=2"},
		{"fm", table, "label=y columns=town,shop,tags model=fm factors=2", "epochs=1"},
		{"mlp", table, "label=amount columns=age,pixels numeric=pixels loss=huber layers=2,relu,dropout:0.5", "epochs=1"},
		{"cnn", images, "layers=pad:1,conv:2x3,pool:2,tanh", "epochs=1"},
		{"words", table, flags("label=y columns=note text=note layers=embed:2,sigmoid vectors=" + words), "epochs=1"},
	} {
		add(c.name, trained(c.in, c.first+" "+c.each), c.in, c.each)
	}
	var parts []model.Part
	for _, o := range []flags{"l2=1", "model=trees trees=2", "model=fm factors=2 epochs=1"} {
		parts = append(parts, model.Part{Model: trained(table, o+" label=y columns=town,shop"), Weight: 0.3})
	}
	add("blend", model.NewBlend(parts), table, "")
	forge.Fuzz(f, 24, seeds, `^trees.*\.(leaves|statistic|terms\[0\]\.parts\[0\]\.op) = `,
		`^cnn.*\.(spread|center|shape\[0\]) = `)
}

func useModel(t *testing.T, m *model.Model, in ingest.Input, r row) {
	if scores, err := m.NewScorer().Values(r); err == nil && len(scores) != m.Loss.Outputs {
		t.Errorf("%d scores for %d outputs", len(scores), m.Loss.Outputs)
	}
	for _, c := range m.Pipeline.Columns {
		if c.Shape != nil {
			_, _ = m.NewScorer().Values(row{c.Name: image.NewGray(image.Rect(0, 0, 2, 2))})
		}
	}
	o := score.PredictOptions{Layout: new(terminal.JSONLayout)}
	if m.CanExplain() {
		o.Explain = 2
	}
	_, _ = score.Predict(t.Context(), oneThread, m, in, o, io.Discard)
	if e, err := score.Evaluate(t.Context(), oneThread, m, in, score.EvaluateOptions{}); err == nil {
		_ = report.Evaluation{Evaluation: e, Model: m, Threshold: m.Threshold}.Page().Write(io.Discard)
	}
	_, _ = export.CSV(io.Discard, m, nil)
	_, _ = export.ONNX(io.Discard, m)
	m.Importances()
	m.Strongest(3)
}

// FuzzStores inspects forged stores, and trains each kind of learner on them.
func FuzzStores(f *testing.F) {
	rows, _ := fuzzRows(f, 30)
	file := filepath.Join(f.TempDir(), "forged.store")
	seed := func(name string, in ingest.Input, jobs ...flags) forge.Seed {
		store, err := os.ReadFile(importStore(f, in))
		testenv.Must(f, err)
		return forge.Seed{Name: name, File: store, Use: func(t *testing.T, forged []byte) error {
			testenv.Must(t, os.WriteFile(file, forged, 0o600))
			_, err := learn.Inspect(t.Context(), oneThread, fromFiles(file), featurize.Spec{})
			for _, o := range jobs {
				_, failure := tryTrain(t.Context(), oneThread, fromFiles(file), o)
				err = cmp.Or(err, failure)
			}
			return err
		}}
	}
	only := func(columns ...string) ingest.Input {
		var some []row
		for _, r := range rows {
			r = maps.Clone(r)
			maps.DeleteFunc(r, func(name string, _ any) bool { return !slices.Contains(columns, name) })
			some = append(some, r)
		}
		return fromRows(some)
	}
	const linear, trees, online, net = "l2=1 iterations=1", "model=trees trees=1", "solver=online", "layers=2 epochs=1"
	forge.Fuzz(f, 24, []forge.Seed{
		seed("table", only("y", "age", "town", "price", "when", "w"),
			linear+" label=y weight=w", trees+" label=y", online+" label=y", net+" label=price"),
		seed("lists", only("class", "labels", "note", "basket", "pixels"),
			"label=labels text=note iterations=1", linear+" label=class numeric=pixels", "label=class model=fm epochs=1"),
		seed("images", idxFiles(f), "layers=conv:1x2 epochs=1"),
	}, `^images.*shape`, `^table, section 7, byte 6:`, `^table, section 10, byte 54:`)
}

// FuzzStates resumes each learner from forged files in its checkpoint folder.
func FuzzStates(f *testing.F) {
	_, table := fuzzRows(f, 30)
	jobs := slices.DeleteFunc(checkpointedJobs(f), func(c checkpointed) bool { return c.name == "search" })
	for name, o := range map[string]flags{
		"text": "label=class columns=note text=note iterations=2",
		"fm":   "label=y columns=town,shop model=fm factors=2 epochs=2",
	} {
		job := func(ctx context.Context, f *flakyFolder, resume bool, _ int) ([]byte, error) {
			r := oneThread
			r.Files = f
			_, err := tryTrain(ctx, r, table, o.with("checkpoint=saved resume=%t", resume))
			return nil, err
		}
		jobs = append(jobs, checkpointed{name: name, run: job})
	}
	slices.SortFunc(jobs, func(a, b checkpointed) int { return strings.Compare(a.name, b.name) })
	var seeds []forge.Seed
	for _, c := range jobs {
		saved := newFlakyFolder()
		_, err := c.run(f.Context(), saved, false, 0)
		testenv.Must(f, err)
		for _, name := range slices.Sorted(maps.Keys(saved.files)) {
			if path.Ext(name) != ".state" {
				continue
			}
			resume := func(t *testing.T, forged []byte) error {
				folder := &flakyFolder{files: maps.Clone(saved.files)}
				folder.files[name] = forged
				_, err := c.run(t.Context(), folder, true, 1)
				return err
			}
			seeds = append(seeds, forge.Seed{Name: c.name, File: saved.files[name], Use: resume})
		}
	}
	seeds = append(seeds, statesOnDisk(f, "online", func(t testing.TB, o flags) error {
		_, err := tryTrain(t.Context(), oneThread, table, o+" label=y columns=age,town solver=online checkpoint-rows=20")
		return err
	}, "*-online.state", "latest.covey")...)
	node := fromFiles(writeFile(f, "node.csv", blobs(1, 40, 40)))
	validation := writeFile(f, "validation.csv", blobs(2, 20, 20))
	seeds = append(seeds, statesOnDisk(f, "mesh", func(t testing.TB, o flags) error {
		epochs := 2 + strings.Count(string(o), "resume")
		o = o.with("layers=1 bins=none topology=full compress patience=2 epochs=%d validate=%s", epochs, validation)
		nodes := tryMesh(t, []ingest.Input{node, node}, o, nil, nil)
		return cmp.Or(nodes[0].err, nodes[1].err)
	}, "node0/*-node.state")...)
	forge.Fuzz(f, 16, seeds)
}

// statesOnDisk returns the files that some patterns match, in a checkpoint that cannot be kept in memory.
func statesOnDisk(f *testing.F, name string, job func(testing.TB, flags) error, patterns ...string) []forge.Seed {
	var seeds []forge.Seed
	saved := f.TempDir()
	testenv.Must(f, job(f, flags("checkpoint="+saved)))
	for _, pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(saved), pattern)
		state, err := os.ReadFile(filepath.Join(saved, found[0]))
		testenv.Must(f, err)
		seeds = append(seeds, forge.Seed{Name: name, File: state, Use: func(t *testing.T, forged []byte) error {
			folder := t.TempDir()
			testenv.Must(t, os.CopyFS(folder, os.DirFS(saved)))
			testenv.Must(t, os.WriteFile(filepath.Join(folder, found[0]), forged, 0o600))
			return job(t, flags("resume checkpoint="+folder))
		}})
	}
	return seeds
}

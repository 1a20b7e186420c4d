package trainer_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
)

// FuzzTrainedModels starts from a model of each kind, as training writes it. It reads files with any
// content and a right checksum, and scores with and exports what passes.
func FuzzTrainedModels(f *testing.F) {
	rows, folder := mixedRows(12, 1), f.TempDir()
	for i, r := range rows {
		r["pixels"] = []int{i, i % 2, 3, i % 3, 0, 1, 2, i % 4, 5}
		r["note"] = []string{"good tea", "bad tea"}[i%2]
	}
	vectors, data := filepath.Join(folder, "words.txt"), filepath.Join(folder, "rows.jsonl")
	for path, content := range map[string]string{
		vectors: "good 1 0\nbad -1 0\nfine 1 1\n",
		data:    `{"y":true,"age":30,"town":"town1","note":"good tea","basket":{"i1":2},"when":"2024-01-02T03:04:05Z","pixels":[1,2,3,4,5,6,7,8,9]}` + "\n",
	} {
		testenv.Must(f, os.WriteFile(path, []byte(content), 0o600))
	}
	r := run.Runtime{Threads: 1, Memory: 1 << 30}
	for _, o := range []flags{
		"label=y columns=age,town,note,when,basket text=note l2=1 cross=town:age",
		"label=class columns=age,town,when model=trees trees=2 cross=town:age",
		"label=class columns=age,town layers=2,relu,dropout:0.5 epochs=1",
		"label=amount columns=pixels numeric=pixels layers=image:3x3,pad:1,conv:2x2,pool:2,tanh epochs=1",
		flags("label=y columns=note text=note layers=embed:2,sigmoid epochs=1 vectors=" + vectors),
	} {
		var file bytes.Buffer
		trained, err := tryTrain(f.Context(), r, fromRows(rows), o)
		if err == nil {
			err = trained.Model.Write(&file)
		}
		testenv.Must(f, err)
		_, index, _ := container.Open(bytes.NewReader(file.Bytes()), int64(file.Len()), container.Model, 2)
		d := container.NewDecoder(index)
		header, rest := d.Packed(), d.Take(d.Len())
		if _, err := readForgedModel(header, rest); err != nil {
			f.Fatal(err)
		}
		f.Add(header, rest)
	}
	f.Fuzz(func(t *testing.T, header, rest []byte) {
		testenv.LimitAllocation(t, func() {
			m, err := readForgedModel(header, rest)
			if err != nil {
				return
			}
			if scores, err := m.NewScorer().Values(rows[0]); err == nil && len(scores) != m.Loss.Outputs {
				t.Errorf("%d scores for %d outputs", len(scores), m.Loss.Outputs)
			}
			_, _ = score.Evaluate(t.Context(), r, m, fromFiles(data), score.EvaluateOptions{})
			_, _ = export.CSV(io.Discard, m, nil)
			_, _ = export.ONNX(io.Discard, m)
			m.Importances()
		})
	})
}

func readForgedModel(header, rest []byte) (*model.Model, error) {
	var index container.Encoder
	var file bytes.Buffer
	index.Packed(header)
	if _, err := container.NewWriter(&file, container.Model, 2).Close(append(index.Data, rest...)); err != nil {
		return nil, err
	}
	return model.ReadStream(&file)
}
